import pytest
from browser import NO_GPU, SOFTWARE_GPU, Tab, chromium, offbeat_serve, static_host
from command import record_random_play


@pytest.fixture(scope="session")
def browsers():
    with chromium(NO_GPU, SOFTWARE_GPU) as started:
        yield started


@pytest.fixture(scope="session")
def site():
    with static_host() as url:
        yield url


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    with offbeat_serve(tmp_path / "served") as facts:
        yield facts


@pytest.fixture(scope="session")
def cartpole(tmp_path_factory):
    return record_random_play(tmp_path_factory.mktemp("logs"), "cartpole", 200)


@pytest.fixture(scope="session")
def pendulum(tmp_path_factory):
    return record_random_play(tmp_path_factory.mktemp("logs"), "pendulum", 10)


@pytest.fixture
def visit(browsers):
    """Opens the page in a fresh profile, or in that of the tab `beside`.

    Every test fails on an uncaught error, a blocked resource or a request to another host."""
    profiles, faults = [], []

    def open_tab(url, gpu=False, beside=None, prepare=None, may_throw=False, **options):
        profile = beside.page.context if beside else browsers[gpu].new_context(**options)
        if not beside:
            profiles.append(profile)
            host = "/".join(url.split("/")[:3]) + "/"
            profile.on("request", lambda sent: host in sent.url or faults.append(sent.url))
        page = profile.new_page()
        page.on("pageerror", lambda error: may_throw or faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        if prepare:
            prepare(page)
        return Tab(page, url)

    yield open_tab
    for profile in profiles:
        profile.close()
    assert faults == []
