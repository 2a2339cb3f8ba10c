"""The dashboard, in a real Chromium against a real service."""

import io
import shutil
from contextlib import contextmanager
from importlib.resources import files
from urllib.parse import urlencode

import httpx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from posterity_models import diagnostics
from tests.jobs import sales, shops
from tests.models.examples import priced
from tests.service.harness import PATIENCE, until
from tests.var import economy

chromium = pytest.mark.chromium

QUANTILES = [0.025, 0.1, 0.5, 0.9, 0.975]
NORTH = '<img src="/planted" onerror="alert(1)">'
SOUTH = '<a href="/planted">S</a> &amp; %{x}'
UNITS = "<b>units</b>"
# Chromium can resolve no name but this one, under which the service asks readers for a token.
ELSEWHERE = "forecasts.test"
RESOLVER = f"--host-resolver-rules=MAP {ELSEWHERE} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "Install Chromium."
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[RESOLVER])


@contextmanager
def visit(browser, origin, place="", refusals=(), **options):
    """A page that must keep to its origin, and log no error but for the `refusals` expected."""
    with browser.new_context(**options) as context:
        page, requests, errors = context.new_page(), [], []
        page.set_default_timeout(PATIENCE * 1000)
        context.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("dialog", lambda dialog: errors.append(dialog.message) or dialog.dismiss())
        page.goto(f"{origin}/#/{place}")
        yield page
    assert [url for url in requests if not url.startswith(f"{origin}/") or "planted" in url] == []
    assert [error for error in errors if not any(text in error for text in refusals)] == []


def fit(service, name, table, data, **model):
    spec = {"name": name, "data": data, "model": model}
    service.http.put(f"/v1/models/{name}", json=spec).raise_for_status()
    service.http.put(f"/v1/models/{name}/data", content=shops.csv(table)).raise_for_status()
    assert service.refit(name)["status"] == "promoted"


def ask(service, name, route, **request):
    response = service.http.post(
        f"/v1/models/{name}/{route}", json={"quantiles": QUANTILES} | request
    )
    return response.raise_for_status().json()


def chart(page, label, within="main"):
    return (
        page.locator(within).get_by_role("img", name=label, exact=True).locator(".js-plotly-plot")
    )


def drawn(page, label, within="main"):
    """A chart's traces, by name."""
    plot = chart(page, label, within)
    traces = until(lambda: plot.evaluate("plot => plot.data"))  # None while it is being replaced.
    return {one.get("name"): one for one in traces}


def assert_fan(page, label, estimate, within="main"):
    until(lambda: drawn(page, label, within)["Median"]["x"] == estimate["time"])
    traces = drawn(page, label, within)
    names = ("0.025", "0.1", "Median", "80%", "95%")
    assert [traces[name]["y"] for name in names] == list(estimate["quantiles"].values())
    return traces


def give_token(page, token):
    page.get_by_role("dialog").get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def health(service, name):
    return next(m for m in service.http.get("/v1/models").json()["models"] if m["name"] == name)


def test_the_files_need_no_token_and_are_cached_compressed_and_locked_down(service):
    with httpx.Client(base_url=service.url, headers={"Host": ELSEWHERE}, trust_env=False) as http:
        policy = http.get("/").raise_for_status().headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy

        url = "/dashboard/plotly.min.js"
        packed, plain = (
            http.get(url, headers={"Accept-Encoding": e}) for e in ("gzip", "identity")
        )
        installed = (files("plotly") / "package_data/plotly.min.js").read_bytes()
        assert packed.content == plain.content == installed
        assert packed.num_bytes_downloaded < plain.num_bytes_downloaded / 2
        assert http.get(url, headers={"If-None-Match": packed.headers["etag"]}).status_code == 304
        assert http.get("/dashboard/%2e%2e/settings.py").status_code == 404


def test_history_over_http_is_the_uploaded_table(service):
    url = "/v1/models/sales"
    assert service.http.get(f"{url}/outline").json()["regressors"] == {"price": "given"}
    assert service.http.get(f"{url}/series").json()["series"] == [{}]
    history = service.http.post(f"{url}/history", json={"version": 1}).json()
    assert history["observed"] == {"units": sales.table()["units"].tolist()}
    assert service.http.get(f"{url}/series", params={"limit": 10_000}).status_code == 422
    assert service.http.post(f"{url}/history", json={"version": 99}).status_code == 404


@chromium
def test_the_overview_leads_to_a_forecast_that_is_the_apis(service, browser):
    with visit(browser, service.url) as page:
        row = page.get_by_role("row").filter(has_text="demo-unemployment")
        champion = health(service, "demo-unemployment")["champion"]
        for text in ("Healthy", "2009-07-01", f"{champion['r_hat']:.3f}"):
            expect(row).to_contain_text(text)
        row.get_by_role("link").click()
        (forecast,) = ask(service, "demo-unemployment", "forecast", horizon=12)["forecasts"]
        observed = assert_fan(page, "Forecast of unemployment", forecast)["Observed"]
        example = (files("posterity_service") / "examples/unemployment.csv").read_text()
        assert observed["y"] == pd.read_csv(io.StringIO(example))["unemployment"][-40:].tolist()

        assert drawn(page, "R-hat")["R-hat"]["y"] == [champion["r_hat"]]
        limits = {"R-hat": diagnostics.MAX_R_HAT, "Bulk and tail ESS": diagnostics.MIN_ESS}
        for label, limit in limits.items():
            assert chart(page, label).evaluate("plot => plot.layout.shapes[0].y0") == limit
        expect(page.locator("#newcomer")).to_be_hidden()


@chromium
def test_a_regressor_is_held_at_its_last_value_or_at_one_that_is_typed(service, browser):
    def expected(price, horizon):
        future = [{"week": sales.LAST_WEEK + 1 + n, "price": price} for n in range(horizon)]
        return ask(service, "sales", "forecast", horizon=horizon, future=future)["forecasts"][0]

    last = sales.table()["price"].iloc[-1]
    with visit(browser, service.url, "models/sales?horizon=5") as page:
        assert_fan(page, "Forecast of units", expected(last, 5))
        expect(page.locator("#forecast")).to_contain_text(f"holds price at {last:g}, as last seen")
        page.get_by_role("spinbutton", name="price").fill("2.5")
        page.get_by_label("Horizon").fill("1")
        page.keyboard.press("Enter")
        expect(page.locator("#forecast")).to_contain_text("holds price at 2.5.")
        until(lambda: drawn(page, "Forecast of units")["Median"]["x"] == [61])
        assert (
            drawn(page, "Forecast of units")["Median"]["y"] == expected(2.5, 1)["quantiles"]["0.5"]
        )
        page.go_back()
        assert_fan(page, "Forecast of units", expected(2.5, 5))


@chromium
def test_a_moving_coefficient_is_drawn_as_its_path(service, browser):
    price = {"effect": "varying", "transform": "log"}
    options = {"trend": "damped", "transform": "log", "regressors": {"price": price}}
    fit(service, "drifting", priced(), {}, **options)
    estimates = ask(service, "drifting", "learned", quantities=["coefficient"])["estimates"]
    (path,) = (one for one in estimates if one["time"])
    with visit(browser, service.url, "models/drifting") as page:
        assert_fan(page, f"Path of {path['term']}", path)


@chromium
def test_each_target_of_a_var_with_its_nowcast(service, browser):
    table = economy.PAST.assign(rate=economy.PAST["rate"][:-1])
    fit(service, "macro", table, {"target": economy.TARGETS}, **economy.SETTINGS)
    future = [{"ds": ds, "oil": table["oil"].iloc[-1]} for ds in ("2020-01-01", "2020-04-01")]
    answer = ask(service, "macro", "forecast", horizon=2, future=future)
    (output, rate, _), (nowcast,) = answer["forecasts"], answer["nowcasts"]
    with visit(browser, service.url, "models/macro?horizon=2") as page:
        assert_fan(page, "Forecast of output", output)
        page.get_by_label("Target").select_option("rate")
        medians = nowcast["quantiles"]["0.5"] + rate["quantiles"]["0.5"]
        assert drawn(page, "Forecast of rate")["Median"]["y"] == medians
        expect(chart(page, "Constant coefficients")).to_contain_text("output lag 1")


@chromium
def test_a_large_fleet_of_counts_is_searched_by_keyboard_on_a_phone(service, browser):
    index = pd.MultiIndex.from_product([range(1000), range(1, 31)], names=["part", "ds"])
    table = pd.DataFrame({"y": np.random.default_rng(0).poisson(0.1, len(index))}, index)
    fit(service, "spares", table.reset_index(), {"series": ["part"]})
    phone = {"viewport": {"width": 380, "height": 800}, "color_scheme": "dark"}
    with visit(browser, service.url, "models/spares", **phone) as page:
        page.get_by_role("combobox", name="Series").focus()
        expect(page.locator(".popup")).to_contain_text("20 of 1,000")
        expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(20)
        page.keyboard.type("99")
        expect(page.locator(".popup")).to_contain_text("19 of 1,000")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("#learned h2")).to_contain_text("part 199")
        page.reload()
        (forecast,) = ask(service, "spares", "forecast", horizon=12, series=[{"part": 199}])[
            "forecasts"
        ]
        traces = assert_fan(page, "Forecast of y", forecast)
        assert traces["Observed"]["y"] == table["y"][199].tolist()
        assert traces["Mean"]["y"] == forecast["mean"]
        assert page.evaluate("document.documentElement.scrollWidth") == 380


@pytest.fixture(scope="module")
def marked_up(service):
    """The shops, with markup for a target's name, in their keys and as their regions."""
    table = shops.table().merge(shops.STORES.rename(columns=str.lower))
    table["region"] = table["region"].map({"north": NORTH, "south": SOUTH})
    table["shop"] = [f"<i>{shop}</i>&x=#" for shop in table["shop"]]
    data = {"time": "week", "target": UNITS, "series": ["shop"]}
    fit(
        service,
        "marked-up",
        table.rename(columns={"units": UNITS}),
        data,
        **shops.spec("")["model"],
    )
    return "marked-up"


@chromium
def test_group_effects_are_the_apis_and_names_stay_text(service, browser, marked_up):
    series = {"shop": "<i>7</i>&x=#"}
    place = f"models/{marked_up}?{urlencode({'series': urlencode(series)})}"
    with visit(browser, service.url, place) as page:
        (forecast,) = ask(service, marked_up, "forecast", horizon=12, series=[series])["forecasts"]
        assert_fan(page, f"Forecast of {UNITS}", forecast)
        effects = ask(service, marked_up, "effects", terms=["size"])["effects"]
        medians = {one["level"]: one["quantiles"]["0.5"] for one in effects}
        assert drawn(page, "Effects of region")["Median"]["x"] == [medians[SOUTH], medians[NORTH]]
        plot = chart(page, "Effects of region")
        starts = [level[:12] for level in (SOUTH, NORTH)]  # A long label loses its middle.
        expect(plot.locator(".ytick")).to_contain_text(starts)
        plot.scroll_into_view_if_needed()
        plot.locator(".scatterlayer .point").first.hover(force=True)
        expect(plot.locator(".hovertext")).to_contain_text(SOUTH)

        page.get_by_role("combobox", name="Series").click()
        expect(page.get_by_role("listbox")).to_contain_text("shop <i>1</i>&x=#")
        expect(page.locator("#forecast h2")).to_contain_text(UNITS)
        expect(page.locator("main").locator("img, b, i, svg a")).to_have_count(0)


@chromium
def test_the_form_forecasts_a_new_member(service, browser, marked_up):
    member = {"shop": "new", "region": "<b>east</b>", "area": 1.5}
    history = [{"shop": "new", "week": 29 + n, UNITS: y} for n, y in enumerate((250, 262.5))]
    with visit(browser, service.url, f"models/{marked_up}?horizon=4", ["422"]) as page:
        form = page.locator("#newcomer")
        form.get_by_label("shop").fill("<i>1</i>&x=#")
        press(page, "Forecast")
        expect(form.get_by_role("alert")).to_contain_text("is a fitted series")
        for name, value in member.items():
            form.get_by_label(name).fill(str(value))
        form.get_by_label("First observations").fill("250 2x")
        press(page, "Forecast")
        expect(form.get_by_role("alert")).to_contain_text("2x is not a number")

        form.get_by_label("First observations").fill("250, 262.5")
        press(page, "Forecast")
        answer = ask(
            service, marked_up, "forecast", horizon=4, new_members=[member], history=history
        )
        traces = assert_fan(page, f"Forecast of {UNITS}", answer["forecasts"][0], "#newcomer")
        assert (traces["Observed"]["x"], traces["Observed"]["y"]) == ([29, 30], [250, 262.5])
        effect, _ = ask(service, marked_up, "effects", new_members=[member], terms=["size"])[
            "effects"
        ]
        label = "Its levels’ effects on size"
        assert drawn(page, label)["Median"]["x"] == [effect["quantiles"]["0.5"]]
        expect(chart(page, label)).to_contain_text("region <b>east</b> (new)")


@chromium
def test_a_model_is_fitted_rolled_back_and_scheduled_by_its_buttons(service, browser):
    def standing():
        return [health(service, "pressed")[field] for field in ("version", "held")]

    service.define("pressed")
    data = "/v1/models/pressed/data"
    service.http.put(data, content=shops.csv(sales.table()[:50])).raise_for_status()
    with visit(browser, service.url, "models/pressed", ["401", "422"]) as page:
        head, state = page.locator("#summary"), page.locator("#summary .pill")
        expect(state).to_have_text("Not fitted")
        press(page, "Refit")
        give_token(page, "look")
        expect(page.get_by_text("That token does not allow this.")).to_be_visible()
        give_token(page, service.token)
        expect(page.get_by_role("progressbar")).to_be_visible()
        first = drawn(page, "Forecast of units")["Median"]["y"]
        assert page.evaluate("[Object.values(sessionStorage), localStorage.length]") == [
            [service.token],
            0,
        ]
        assert service.token not in page.url

        press(page, "Refit")
        expect(head).to_contain_text("nothing was refitted")
        service.http.put(data, content=sales.csv()).raise_for_status()
        press(page, "Refit anyway")
        expect(head).to_contain_text("v2")
        assert standing() == [2, False]
        scores = service.http.get("/v1/models/pressed/versions").json()["versions"][1]["hindsight"]
        expect(head).to_contain_text(f"{scores['coverage']:.0%}of 10 fell in the 80% band")
        expect(page.locator("#versions")).to_contain_text(f"{scores['relative_wql']:.2f}")
        press(page, "Roll back: v1")
        expect(state).to_have_text("Held")
        assert standing() == [1, True]
        until(lambda: drawn(page, "Forecast of units")["Median"]["y"] == first)
        press(page, "Lift the hold")
        expect(state).to_have_text("Healthy")
        assert standing() == [1, False]
        press(page, "Promote: v2")
        expect(page.get_by_role("button", name="Roll back: v1")).to_be_visible()
        assert standing() == [2, False]

        page.get_by_label("Cron").fill("whenever")
        press(page, "Save")
        expect(page.locator("#toast .problem")).to_contain_text("cron")
        page.get_by_label("Cron").fill("0 3 29 2 *")
        page.get_by_label("Time zone").fill("Europe/Helsinki")
        press(page, "Save")
        press(page, "Pause")
        expect(head).to_contain_text("Paused")
        paused = {"cron": "0 3 29 2 *", "timezone": "Europe/Helsinki", "paused": True, "next": None}
        assert health(service, "pressed")["schedule"] == paused
        press(page, "Resume")
        expect(page.locator("#schedule")).to_contain_text("The next refit is in")
        press(page, "Remove")
        expect(head).to_contain_text("no schedule")
        assert health(service, "pressed")["schedule"] is None


@chromium
def test_a_rejected_fit_says_why_and_a_refit_can_be_cancelled(service, browser):
    service.define("unlucky", sampler=sales.TOO_FEW_DRAWS)
    reason = service.refit("unlucky")["reasons"][0]
    with visit(browser, service.url, "models/unlucky", ["401"]) as page:
        expect(page.locator("#summary .pill")).to_have_text("No champion")
        expect(page.locator("#summary")).to_contain_text(reason)
        expect(page.locator("#versions").get_by_role("button")).to_have_count(0)
        assert drawn(page, "Fit time")["seconds"]["marker"]["symbol"] == ["x"]

        service.define("unlucky", sampler={"adaptation": "flow"})  # Slow enough to be caught.
        press(page, "Refit")
        give_token(page, service.token)
        press(page, "Cancel")
        expect(page.locator("#refits")).to_contain_text("Cancelled")
        assert health(service, "unlucky")["refit"]["status"] == "cancelled"


@chromium
def test_off_loopback_a_reader_is_asked_for_a_token(service, browser):
    with visit(browser, f"http://{ELSEWHERE}:{service.port}", refusals=["401"]) as page:
        press(page, "Cancel")
        press(page, "Enter a token")
        give_token(page, "look")
        expect(page.locator("#models")).to_contain_text("demo-cafe")
        page.reload()
        expect(page.locator("#models")).to_contain_text("demo-cafe")


@chromium
def test_an_empty_service_says_what_to_do_and_a_stopped_one_is_noticed(shell, browser):
    with (
        shell.serving() as service,
        visit(browser, service.url, "models/gone", ["net::ERR"]) as page,
    ):
        expect(page.locator("main")).to_contain_text("posterity fit")
        expect(page.locator("main")).to_contain_text("There is no model named gone.")
        service.process.terminate()
        expect(page.locator("#outage")).to_contain_text("The service does not answer.")
