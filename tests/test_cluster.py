"""On a real Ray cluster of two nodes, which talks to nothing but 127.0.0.1."""

import os
import shutil
import socket
import tempfile
import threading
import time
from pathlib import Path

import pytest

import augaudit
from augaudit import InputError, Transform
from augaudit.cluster import Cluster
from augaudit.protocol.transforms import TRANSFORMS


@pytest.fixture
def cluster(monkeypatch):
    home = tempfile.mkdtemp()  # short, because Ray's sockets lie below it
    # Without this file the head asks the cloud providers' metadata addresses, even with usage reporting off.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", home)
    monkeypatch.setenv("RAY_TMPDIR", home)
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or the other tests would starve its workers
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", "")  # or it reports that reporting is off
    # On any system, 0 keeps Ray on the loopback address. Otherwise it finds its own by a route to a public one.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from ray.cluster_utils import Cluster
    from ray.util import get_node_ip_address

    from ray._private import ray_constants  # isort: skip

    assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before its settings were made"
    assert get_node_ip_address() == "127.0.0.1"
    node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 2**27, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    yield cluster
    cluster.shutdown()
    TRANSFORMS.pop("witness", None)
    shutil.rmtree(home, ignore_errors=True)


def numbers(audit):
    return audit.table.drop(columns="seconds")


@pytest.mark.slow
def test_same_numbers_an_exact_budget_and_losses(cluster, tiny, monkeypatch, undrawn):
    here = tiny | {"size": 8, "threads": 1}
    there, run = here | {"ray": cluster.address, "out": "there"}, Cluster.run

    def without_the_cache(self, jobs, advance):
        shutil.rmtree(os.environ["AUGAUDIT_CACHE"], ignore_errors=True)
        run(self, jobs, advance)

    monkeypatch.setattr(Cluster, "run", without_the_cache)
    sweep = augaudit.sweep(vary="crop", strengths=0, **there)
    assert numbers(sweep).equals(numbers(augaudit.sweep(vary="crop", strengths=0, **here)))
    assert sweep.encoder().config["profile"]["size"] == 8

    notes = Path("notes").absolute()
    notes.mkdir()

    class Witness(Transform):
        """Notes where each trial runs. It ends its worker once, and waits once on the second node to be killed."""

        name = "witness"
        mark: float = 0.0

        @classmethod
        def natives(cls, strength):
            return {"mark": strength}

        def apply(self, images):
            import ray

            if ray.is_initialized() and ray.get_runtime_context().get_task_id():
                (notes / f"trial {self.mark} {os.getpid()}").touch()
                if self.mark == 0.2 and not (notes / "died").exists():
                    (notes / "died").touch()
                    os._exit(1)
                if ray.get_runtime_context().get_node_id() == second and (notes / "died").exists():
                    (notes / "waiting").touch()
                    time.sleep(120)
                while self.mark > 0.2 and not (notes / "waiting").exists():
                    time.sleep(0.1)
            return images

    def kill_the_node():
        while not (notes / "waiting").exists():
            time.sleep(0.1)
        cluster.remove_node(node, allow_graceful=False)

    (node,) = cluster.worker_nodes
    second = node.node_id
    threading.Thread(target=kill_the_node, daemon=True).start()
    protocols = [{"transforms": [{"witness": {"strength": n / 10}}]} for n in range(1, 6)]
    assert augaudit.run(protocols, **there).table["status"].tolist() == ["ok"] * 5
    assert len([*notes.glob("trial*")]) == 5 + 2 and not cluster.worker_nodes

    search = augaudit.search(budget=3, seeds=1, **there)
    assert len(search.trials) == 3 and numbers(search).equals(numbers(augaudit.search(budget=3, seeds=1, **here)))


def test_no_cluster(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address, message in (
            (f"127.0.0.1:{unused.getsockname()[1]}", "no cluster answers"),
            ("local", "HOST:PORT"),
        ):
            with pytest.raises(InputError, match=message):
                augaudit.run(ray=address)
