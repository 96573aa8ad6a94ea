import fcntl
import os
import shutil
import signal
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest
import safetensors.torch
import torch
from huggingface_hub import constants
from hypothesis import settings as hypothesis_settings
from playwright.sync_api import sync_playwright

from benchmarks.fleet.services import find_program, postgresql, s3
from edge_agoe.learn.trainer import Trainer
from tests.backbones import LAST_LAYER, random_weights
from tests.detectors import detector_file
from tests.fleet import Server
from tests.site import Site, create_station, write_tinted_scenes

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis_settings.register_profile(
    "long", hypothesis_settings.get_profile("seeded"), max_examples=1000
)
hypothesis_settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

TEST_DATA = os.environ.get("EDGE_AGOE_TEST_DATA")
TEST_DETECTOR = os.environ.get("EDGE_AGOE_TEST_DETECTOR")
HUB_ENVIRONMENT = dict(os.environ) if os.environ.get("EDGE_AGOE_TEST_HUB") else None


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test sees the hub, or the settings and station of whoever runs it."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, every child would ignore it
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("EDGE_AGOE_")]:
            patch.delenv(name)
        patch.delenv("NOTIFY_SOCKET", raising=False)
        patch.setenv("EDGE_AGOE_MANIFESTS", str(Path(__file__).with_name("manifests")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
        patch.setattr(constants, "HF_HUB_OFFLINE", True)  # which has read the variables already
        patch.setattr(constants, "HF_HUB_CACHE", os.environ["HF_HUB_CACHE"])
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache-home")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        yield


@pytest.fixture(scope="session")
def shared(tmp_path_factory, worker_id):
    """Gives a folder that `make` has filled, once for all the processes of a run."""
    own = tmp_path_factory.getbasetemp()
    root = own if worker_id == "master" else own.parent

    def folder_of(name, make):
        with (root / f"{name}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (root / f"{name}.done").exists():
                (root / name).mkdir()
                make(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return folder_of


@pytest.fixture(scope="session")
def data():
    if not TEST_DATA:
        pytest.skip("EDGE_AGOE_TEST_DATA does not name the folder of real frames and weights")
    return Path(TEST_DATA).resolve()


@pytest.fixture(scope="session")
def real_detector():
    if not TEST_DETECTOR:
        pytest.skip("EDGE_AGOE_TEST_DETECTOR does not name the default detector's wheel")
    return Path(TEST_DETECTOR).resolve()


@pytest.fixture(scope="session")
def hub_environment():
    """The variables under which a process can reach the hub, and its cache."""
    if not HUB_ENVIRONMENT:
        pytest.skip("EDGE_AGOE_TEST_HUB is not set, so no model is downloaded")
    return {name: value for name, value in HUB_ENVIRONMENT.items() if "EDGE_AGOE_" not in name}


@pytest.fixture(scope="session")
def poor(shared, weights):
    """A state whose last layer is blind to nearly all that it is given, and has much to learn."""

    def make(folder):
        tensors = safetensors.torch.load_file(weights)
        tensors[LAST_LAYER][:, 1:] = 0
        safetensors.torch.save_file(tensors, folder / "poor.safetensors")
        create_station(folder / "state", folder / "poor.safetensors")

    return shared("poor", make) / "state"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


def write_weights(folder, architecture):
    safetensors.torch.save_file(random_weights(architecture), folder / "random.safetensors")


@pytest.fixture(scope="session")
def weights(shared):
    """Of the tiny backbone in manifests/, which most tests run on."""
    return shared("tiny", partial(write_weights, architecture="tiny")) / "random.safetensors"


@pytest.fixture(scope="session")
def new_state(shared, weights):
    return shared("new-state", partial(create_station, weights=weights))


@pytest.fixture(scope="session")
def mobilenet_weights(shared):
    make = partial(write_weights, architecture="mobilenet_v2")
    return shared("mobilenet", make) / "random.safetensors"


@pytest.fixture(scope="session")
def mobilenet_state(shared, mobilenet_weights):
    return shared("mobilenet-state", partial(create_station, weights=mobilenet_weights))


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_tinted_scenes(folder)
    return folder


@pytest.fixture
def make_site(tmp_path_factory, new_state, scenes):
    sites = []

    def make(state=new_state, **config):
        folder = tmp_path_factory.mktemp("site")
        shutil.copytree(state, folder / "state")
        sites.append(Site(folder, scenes, config))
        if not (state / "link.json").exists():  # as if it had its own `init`
            sites[-1].store.metadata.station_id.set(str(uuid.uuid4()))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def detecting(site):
    """A site with the detector of tests/detectors.py."""
    site.use_detector(detector_file())
    return site


@pytest.fixture(scope="session")
def services():
    """PostgreSQL's URL, with boto3 pointed at an S3 server."""
    if not all(map(find_program, ("postgres", "weed"))):
        pytest.skip("PostgreSQL and SeaweedFS are not installed: run `make test-services`")
    with postgresql() as url, s3() as variables, patch.dict(os.environ, variables):
        yield url


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def storage():
    """Overridden where a test is to run on each kind of storage."""
    return {}


@pytest.fixture
def make_server(tmp_path, storage):
    """Servers made by one test are replicas of one fleet, unless given another folder."""
    servers = []

    def make(folder="server", **limits):
        servers.append(Server(tmp_path / folder, **storage, **limits))
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def server(make_server):
    return make_server()


@pytest.fixture(scope="session")
def _adapted_state(tmp_path_factory, new_state, scenes):
    folder = tmp_path_factory.mktemp("adapted")
    shutil.copytree(new_state, folder / "state")
    with closing(Site(folder, scenes, {})) as site:
        site.teach(1, 12)
        Trainer(site.station).catch_up(judge_now=True)
        with site.store.transaction():
            site.store.models.decide(
                "promoted", site.store.models.latest_candidate().id, "By a test."
            )
    return folder / "state"


@pytest.fixture
def adapted(make_site, _adapted_state):
    """It serves an adapted backbone, and knows the red, green and blue birds."""
    return make_site(_adapted_state)
