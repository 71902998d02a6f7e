import pytest

from exports.tapes import write_estimates, write_odd_names, write_training, write_two_hosts


@pytest.fixture(scope="session")
def training(tmp_path_factory):
    return write_training(tmp_path_factory.mktemp("training") / "t.tape")


@pytest.fixture(scope="session")
def estimates(tmp_path_factory):
    return write_estimates(tmp_path_factory.mktemp("estimates") / "t.tape")


@pytest.fixture(scope="session")
def odd_names(tmp_path_factory):
    return write_odd_names(tmp_path_factory.mktemp("odd") / "t.tape")


@pytest.fixture(scope="session")
def two_hosts(tmp_path_factory):
    return write_two_hosts(tmp_path_factory.mktemp("hosts") / "t.tape")
