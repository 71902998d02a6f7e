"""The page of gputape view in a real browser, on the tapes of tests/view/make_view_tape.c."""

import re
import subprocess

import pytest
from playwright.sync_api import expect
from running import Running, acts, run_command
from support import BUILD, ROOT, gputape, report
from viewing import MS, Viewer, chromium, make_page, make_tape, serving

ODD_NAMES = [
    "</script><script>document.title='run'</script>",
    "<!--<script><img src=x onerror=\"document.title='run'\">",
    "bad \\xff\\xfe bytes",
    '"quote" \\ \x1b[31m new\nline',
    "__proto__",
    "=1+1",
    "x" * 10_000,
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def viewer(browser):
    opened = Viewer(browser)
    yield opened
    opened.page.close()
    assert opened.trouble == []


@pytest.fixture(scope="module")
def story_page(tmp_path_factory):
    return make_page(make_tape(tmp_path_factory.mktemp("story"), "story"))


@pytest.fixture
def story(viewer, story_page):
    viewer.open(story_page)
    viewer.show(0, 1000 * MS)
    return viewer


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return make_tape(tmp_path_factory.mktemp("dense"), "dense")


@pytest.fixture
def served(viewer):
    """Opens a server's page, and leaves it before the server ends."""
    servers = []

    def start(*arguments):
        servers.append(serving(*arguments))
        return viewer.open(servers[-1].__enter__())

    yield start
    viewer.page.close()
    for server in servers:
        server.__exit__(None, None, None)


def test_each_kind_of_event_is_at_its_time(story):
    expected = {
        ("scopes", 120, 0): {"": "step", "Duration": "300 ms (300,000,000 ns)"},
        ("scopes", 200, 1): {"": "forward", "In scope": "step", "Payload": str(2**64 - 1)},
        ("scopes", 800, 0): {"": "step (unfinished)", "Open for": "400 ms (400,000,000 ns)"},
        ("states", 100, 0): {"": "executing", "Domain": "decode"},
        ("marks", 420, 0): {"": "saved", "At": "0.420 000 000 s"},
        ("waits", 330, 0): {"": "cuStreamSynchronize"},
        ("launches", 160, 0): {"": "launch of gemm", "Began on the GPU": "40.0 ms later"},
        ("work", 230, 0): {"": "gemm", "Launched": "40.0 ms earlier", "In scope": "step/forward"},
        ("work", 40, 0): {"": "copy host to device", "Size": "1.00 MiB, 20.0 MiB/s"},
        ("in_flight", 700, 0): {"": "spin", "State": "unfinished"},
        ("hangs", 750, 0): {"": "hang: spin", "Duration": "200 ms (200,000,000 ns)"},
        ("gaps", 480, 0): {"": "not traced: another profiler ran", "Kernels meanwhile": "unknown"},
        ("gaps", 550, 0): {"Lost": "12 scopes", "Cause": "a full ring"},
        ("counter", 250, 0): {"": "loss", "Value": "2"},
        ("metric", 350, 0): {"": "GPU power", "Value": "103 W"},
        ("busy", 230, 0): {"": "GPU busy", "Duration": "70.0 ms (70,000,000 ns)"},
    }
    for (kind, ms, nth), facts in expected.items():
        assert facts.items() <= (story.hover(kind, ms * MS, nth) or {}).items(), kind
    assert story.hover("work", 150 * MS) is None
    overlapping = [story.hover("ranges", 250 * MS, height=h)["Start"] for h in (0.25, 0.75)]
    assert overlapping == ["0.100 000 000 s", "0.200 000 000 s"]
    expect(story.page.locator("#labels [data-kind=work]")).to_have_text("compute (stream 9)")


def test_estimates_windows_and_suspects_are_marked(viewer, tmp_path):
    page = viewer.open(make_page(make_tape(tmp_path, "windows")))
    viewer.show(0, 1000 * MS)
    assert viewer.hover("work", 150 * MS)["Duration"] == "60.0 ms (60,000,000 ns)"
    estimated = viewer.hover("work", 350 * MS)
    assert (estimated[""], estimated["Duration"]) == ("~gemm", "~60.0 ms")
    assert estimated["GPU times"].startswith("estimated")
    assert viewer.hover("windows", 100 * MS)[""] == "traced from the start"
    assert viewer.hover("hangs", 900 * MS)[""] == "hang: one of 2 kernels"
    opacity = [
        viewer.pixel(*viewer.point("work", ms * MS, height=height))[3]
        for ms in (175, 475)
        for height in (0.5, 0.85)
    ]
    assert opacity == [255, 255, 255, 0]
    expect(page.locator("#outcome")).to_contain_text("thin bars and ~ are estimates")
    expect(page.locator("#findings")).to_contain_text("one of these 2 kernels: scan, spin")
    page.get_by_role("tab", name="Tables").click()
    cells = page.locator("#tables tbody td").all_text_contents()
    assert cells[2:8] == ["~480 ms", "8", "~60.0 ms", "60.0 ms", "60.0 ms", "2"]


def test_the_picture_has_colours_arrows_and_gaps_in_both_themes(story):
    assert story.pixel(*story.point("scopes", 290 * MS, 1)) == [0x12, 0xAB, 0x34, 255]
    assert story.pixel(*story.point("states", 240 * MS)) == [0x72, 0xFF, 0x68, 255]

    def is_drawn_on(kind, ms, height=0.5):
        x, y = story.point(kind, ms * MS, height=height)
        return any(story.pixel(x + step, y)[3] for step in range(-4, 4))

    assert is_drawn_on("work", 490) and not is_drawn_on("work", 430)
    assert is_drawn_on("busy", 490) and not is_drawn_on("busy", 430)
    assert is_drawn_on("launches", 160, 0.6) and not is_drawn_on("launches", 130, 0.6)
    heading = story.point("group", 430 * MS)
    light = story.pixel(*heading)
    story.page.get_by_label("Light or dark").click()
    assert sum(story.pixel(*heading)[:3]) < 200 < 600 < sum(light[:3])


def test_findings_lead_to_their_time(story):
    page = story.page
    expect(page.locator("#outcome b")).to_have_text("pid 7 was killed by SIGKILL after 1.00 s")
    expect(page.locator("#outcome")).to_contain_text("12 events lost")
    page.locator(".finding", has_text="spin").first.get_by_role("button", name="Show").click()
    expect(page).to_have_url(re.compile(f"#{565 * MS}-{1005 * MS}$"))


def test_mouse_and_keys_zoom_move_and_select(story):
    page, span = story.page, story.page.locator("#span")
    page.mouse.click(*story.point("work", 230 * MS))
    facts = story.facts("#details")
    assert (facts["Grid"], facts["Full name"]) == ("4 × 1 × 1", "gemm(float*)")
    page.keyboard.press(".")
    assert story.facts("#details")["Start"] == "0.260 000 000 s"
    page.keyboard.press("f")
    expect(page).to_have_url(re.compile(f"#{254 * MS}-{276 * MS}$"))
    page.keyboard.press("d")
    expect(page).to_have_url(re.compile("#256750000-278750000$"))
    page.mouse.wheel(0, -200)
    expect(span).to_have_text("11.0 ms shown")
    page.keyboard.press("Escape")
    assert story.facts("#details") is None

    story.show(0, 1000 * MS)
    ruler = page.locator("#ruler").bounding_box()
    page.mouse.move(ruler["x"] + ruler["width"] / 4, ruler["y"] + 5)
    page.mouse.down()
    page.mouse.move(ruler["x"] + ruler["width"] / 2, ruler["y"] + 5, steps=2)
    page.mouse.up()
    expect(span).to_have_text(re.compile(r"^2(49|50|51) ms shown$"))
    page.locator("#labels button").first.click()
    expect(page.locator("#labels [data-kind=work]")).to_have_count(0)


def test_search_dims_the_rest_and_goes_to_the_longest(story):
    gemm = story.point("work", 255 * MS, height=0.2)
    assert story.pixel(*gemm)[3] == 255
    story.page.fill("#search", "RELU")
    assert story.pixel(*gemm)[3] < 60
    story.page.keyboard.press("Enter")
    assert story.facts("#details")["Duration"] == "30.0 ms (30,000,000 ns)"


def test_tables_sort_filter_and_lead_to_the_timeline(story):
    page = story.page
    page.get_by_role("tab", name="Tables").click()
    assert story.column(0) == ["gemm", "relu", "spin"]
    page.get_by_role("button", name="min", exact=True).click()
    page.keyboard.press("Enter")
    assert story.column(0) == ["relu", "gemm", "spin"], "an unknown value stays last"
    page.fill("#search", "gem")
    assert story.column(0) == ["gemm"]
    page.locator("tbody tr").click()
    assert story.facts("#details")[""] == "gemm"


def test_the_flame_graph_shows_gpu_and_cpu_time(story):
    page = story.page

    def frames():
        return page.locator("#frames button").evaluate_all(
            "all => all.map(each => [each.ariaLabel, Math.round(parseFloat(each.style.width))])"
        )

    page.get_by_role("tab", name="Flame graph").click()
    assert frames() == [
        ["all GPU work, 150 ms", 100],
        ["step, 100 ms", 67],
        ["forward, 70.0 ms", 47],
        ["gemm, 60.0 ms", 40],
        ["relu, 10.0 ms", 7],
        ["relu, 30.0 ms", 20],
        ["copy host to device, 50.0 ms", 33],
    ]
    page.get_by_label("forward, 70.0 ms").click()
    assert frames()[3:] == [["gemm, 60.0 ms", 86], ["relu, 10.0 ms", 14]]
    page.get_by_role("button", name="CPU time").click()
    assert frames() == [["all scopes, 700 ms", 100], ["step, 700 ms", 100], ["forward, 150 ms", 21]]


@pytest.mark.parametrize("through_server", [False, True])
def test_odd_names_stay_text(viewer, served, tmp_path, through_server):
    tape = make_tape(tmp_path, "odd")
    page = served(tape) if through_server else viewer.open(make_page(tape))
    viewer.show(0, 1000 * MS)
    for i, name in enumerate(ODD_NAMES):
        page.mouse.click(*viewer.point("scopes", (100 * i + 45) * MS))
        assert viewer.facts("#details")[""] == name
    page.keyboard.press("2")
    for button in page.locator("#tables > nav button").all():
        button.click()
    page.get_by_role("button", name="notes 7").click()
    assert set(ODD_NAMES[:-1]) < set(viewer.column(0))
    page.keyboard.press("3")
    expect(page.locator("#frames button")).to_have_count(1 + 2 * len(ODD_NAMES))
    assert page.title() == "odd.tape · gputape"
    assert page.locator("img").count() == 0


def test_the_policy_refuses_markup_and_requests(story):
    refused = story.page.evaluate(
        """async () => [
            await (async () => (document.body.innerHTML = "<b>"))().then(() => false, () => true),
            await fetch("data:,x").then(() => false, () => true),
        ]"""
    )
    assert refused == [True, True]
    story.page.close()
    story.trouble.clear()


def test_nanoseconds_survive_a_day(viewer, tmp_path):
    late = 86400 * 10**9 + 123456789
    viewer.open(make_page(make_tape(tmp_path, "day")))
    viewer.show(late - 10, late + 30)
    assert viewer.hover("work", late + 6) == {
        "": "late",
        "Duration": "7 ns",
        "Start": "86400.123 456 789 s",
        "Launched": "3 ns earlier",
    }
    assert viewer.hover("work", late + 9)["Start"] == "86400.123 456 797 s"
    assert viewer.pixel(*viewer.point("work", late + 7.5, height=0.8))[3] == 0


def test_the_server_finds_one_event_among_millions(viewer, served, dense):
    served(dense)
    viewer.show(0, 25_000 * MS)
    assert re.fullmatch(r"[\d,]+ events", viewer.hover("work", 12_000 * MS)[""])
    viewer.search("needle")
    assert viewer.facts("#details")["Start"] == "12.345 670 000 s"
    viewer.show(7_000_000_000, 7_000_100_000)
    assert viewer.hover("work", 7_000_051_000)["Duration"] == "3.00 µs (3,005 ns)"


def test_a_file_keeps_its_bound_and_says_where_it_is_coarse(viewer, dense, tmp_path):
    file = tmp_path / "page.html"
    said = gputape("view", dense, "-o", file, "--max-size", "2M").stderr
    assert 2**19 < file.stat().st_size <= 2**21
    assert "to fit in 2.00 MiB" in said
    coarse = viewer.open(file.as_uri()).locator("#coarse")
    expect(coarse).to_be_empty()
    viewer.show(7_000_000_000, 7_000_100_000)
    expect(coarse).to_contain_text("--from 7000000000ns --to 7000100000ns")
    viewer.show(24_999_900_000, 25_000_000_000)
    expect(coarse).to_be_empty()
    assert viewer.hover("work", 24_999_991_000)["Duration"] == "4.00 µs (3,999 ns)"

    narrow = ["--from", "7000000000ns", "--to", "7000100000ns"]
    assert gputape("view", dense, "-o", file, *narrow).stderr == ""
    viewer.page.reload()
    viewer.show(7_000_000_000, 7_000_100_000)
    assert viewer.hover("work", 7_000_051_000)["Start"] == "7.000 050 000 s"


def test_what_the_size_cap_removed_is_not_shown_as_idle(viewer, tmp_path):
    page = viewer.open(make_page(make_tape(tmp_path, "capped"), "--max-size", "1M"))
    viewer.show(0, 25_000 * MS)
    expect(page.locator("#outcome")).to_contain_text("Only totals before")
    assert viewer.hover("work", 1000 * MS) is None
    assert re.search(r"\(3\d\.\d%\)", viewer.hover("busy", 1000 * MS)["Busy"])
    x, y = viewer.point("work", 1100 * MS)
    assert any(viewer.pixel(x + step, y)[3] for step in range(8))


def test_a_rank_among_a_thousand_can_be_found(viewer, served, tape):
    shape = ["ranks=1024", "per_host=64", "steps=5", "kernels=2"]
    subprocess.run([BUILD / "tests/ranks/make_ranks", tape, *shape], check=True)
    page = served(tape)
    expect(page.locator("#outcome b")).to_have_text("All 1,024 processes exited with status 0")
    assert page.locator("#labels > *").count() < 60
    viewer.search("rank 517")
    expect(page.locator("#labels [aria-expanded=true]")).to_contain_text("rank 517")
    expect(page.locator("#labels [data-kind=collectives]")).to_have_count(1)


def test_a_live_page_follows_the_job(viewer, served, tape):
    with Running(run_command(tape, acts("pause sleep 1 mark latecomer pause"))) as run:
        run.paused()
        page = served(tape)
        expect(page.locator("#outcome b")).to_have_text("Still running: 1 process")
        expect(page.locator("#labels [data-kind=marks]")).to_have_count(0)
        run.resume()
        expect(page.locator("#labels [data-kind=marks]")).to_have_count(1)
        viewer.search("latecomer")
        assert viewer.facts("#details")[""] == "latecomer"
        run.resume()
        assert run.wait() == 0
    expect(page.locator("#outcome b")).to_contain_text("exited with status 0")
    expect(page.locator("#follow")).to_be_hidden()


def test_a_period_without_events_says_so(viewer, tmp_path):
    page = viewer.open(make_page(make_tape(tmp_path, "story"), "--from", "1h"))
    page.keyboard.press("2")
    expect(page.locator("#tables")).not_to_contain_text("kernels")
    page.keyboard.press("3")
    expect(page.locator("#flame")).to_contain_text("No scopes were recorded")


def test_an_h100_tape_agrees_with_its_report(viewer, tmp_path):
    tape, file = ROOT / "tests/fixtures/tapes/eager.tape", tmp_path / "eager.html"
    assert gputape("view", tape, "-o", file).stderr == ""
    known, page = report(tape), viewer.open(file.as_uri())
    expect(page.locator(".finding")).to_have_count(len(known["findings"]))
    expect(page.locator(".finding").first).to_contain_text(known["findings"][0]["text"])
    page.locator(".finding").first.get_by_role("button", name="Show").click()
    expect(page).to_have_url(re.compile(r"#\d+-\d+$"))
    start, end = map(int, page.url.split("#")[1].split("-"))
    assert start <= known["findings"][0]["evidence"]["longest_at_ns"] <= end
    top = known["kernels"][0]
    viewer.search(top["short_name"])
    assert viewer.facts("#details")["Duration"].endswith(f"({top['max_ns']:,} ns)")


def test_streams_come_before_a_compilers_threads(viewer, served):
    page = served(ROOT / "tests/fixtures/h100/jax.tape")
    kinds = page.locator("#labels [data-kind]").evaluate_all(
        "(all) => all.map((a) => a.dataset.kind)"
    )
    assert kinds[: kinds.index("work")].count("launches") == 2 < kinds.count("launches")


@pytest.mark.parametrize(
    ("name", "length"), [("late_rank", "longest_wait_ns"), ("absent_rank", "waited_ns")]
)
def test_a_finding_about_ranks_shows_the_whole_wait(viewer, served, name, length):
    tape = ROOT / f"tests/fixtures/h100/{name}.tape"
    facts, page = report(tape)["findings"][0]["evidence"], served(tape)
    began = (
        facts["collective"]["at_ns"]
        if "collective" in facts
        else facts["longest_at_ns"] - facts[length]
    )
    page.locator(".finding").first.get_by_role("button", name="Show").click()
    expect(page).to_have_url(re.compile(r"#\d+-\d+$"))
    start, end = map(int, page.url.split("#")[1].split("-"))
    assert start <= began < began + facts[length] <= end < start + 3 * facts[length]
