"""Real servers for the tests: named in the environment, or in Docker, or native."""

import os
import shutil
import socket
import subprocess
import tempfile
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import trustme
from filelock import FileLock

from esltr.cluster.endpoint import Endpoint
from esltr.core.errors import EsltrError
from esltr.core.yamlfile import to_yaml
from esltr.sandbox import engine_docker, engine_native
from esltr.sandbox.engine import uses_docker
from esltr.sandbox.engine_process import BRIEF, JAVA_OPTIONS, Node, wait_until_ready

ELASTICSEARCH = "9.3.2"
SHORT_LIVED = (
    f"{JAVA_OPTIONS} {BRIEF} -XX:-UseG1GC -XX:+UseSerialGC "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
"""Without the optimising compiler, a concurrent collector and the verifier, a server takes half the CPU time
to start.
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def plugin_zip(engine):
    named = os.getenv(f"ESLTR_TEST_{engine.upper()}_PLUGIN")
    return Path(named).resolve() if named else None


@contextmanager
def shared_server(engine):
    """The URL of a server that many tests use."""
    if named := os.getenv(f"ESLTR_TEST_{engine.upper()}"):
        yield named.rstrip("/")
    elif uses_docker():
        with _container(engine) as url:
            yield url
    else:
        with native_server(engine) as server:
            server.start()
            yield server.url


@dataclass
class NativeServer:
    """A server that a test may kill and start again."""

    node: Node
    port: int = field(default_factory=free_port)
    settings: dict = field(default_factory=dict)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self, settings=None, endpoint=None):
        open_to_all = {"xpack.security.enabled": "false"} if self.node.engine == "elasticsearch" else {}
        self.settings = settings or open_to_all
        self.restart(endpoint)

    def restart(self, endpoint=None):
        self.node.start(self.port, self.settings)
        wait_until_ready(endpoint or Endpoint(self.url), self.node.port, self.node.last_words)

    def kill(self):
        self.node.stop(9)


@contextmanager
def native_server(engine):
    """A server that is installed, with the plugin if it is at hand, but not started."""
    downloads = engine_native.places().downloads
    engine_native.download_opensearch(downloads)
    distribution, java = engine_native.opensearch(downloads)
    if engine == "elasticsearch":
        distribution = _elasticsearch(downloads, java)
    with open_folder() as folder:
        server = NativeServer(Node(folder, java, engine, SHORT_LIVED))
        if plugin_zip(engine) or engine == "elasticsearch":
            server.node.install(distribution, plugin_zip(engine))
        else:
            try:
                server.node.install(distribution, engine_native.PLUGIN)
            except EsltrError:
                server.node.install(distribution)
        try:
            yield server
        finally:
            server.kill()


@contextmanager
def two_nodes():
    """A running cluster of two nodes. Only the first can be the master, so the second may be killed."""
    with native_server("elasticsearch") as master, native_server("elasticsearch") as other:
        port = free_port()
        shared = {"discovery.type": "multi-node", "discovery.seed_hosts": f"127.0.0.1:{port}"}
        shared |= {"xpack.security.enabled": "false"}
        other.settings = shared | {"node.name": "other", "node.roles": "data"}
        other.node.start(other.port, other.settings)
        master.start(
            shared | {"node.name": "first", "transport.port": port, "cluster.initial_master_nodes": "first"}
        )
        wait_until_ready(Endpoint(other.url), other.node.port, other.node.last_words)
        yield master, other


@contextmanager
def open_folder():
    """A temporary folder that the server's user can enter, which pytest's own is not."""
    with tempfile.TemporaryDirectory(prefix="esltr-test-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@dataclass(frozen=True)
class Secured:
    url: str
    ca_file: Path
    user: str = "tester"
    password: str = "correct:horse@battery"


@contextmanager
def secured_elasticsearch(roles=None):
    """Each of the `roles` gets a user of its name, with the same password as the superuser."""
    with native_server("elasticsearch") as server:
        config, authority = server.node.home / "config", trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        issued.private_key_pem.write_to_path(config / "key.pem")
        issued.cert_chain_pems[0].write_to_path(config / "certificate.pem")
        secured = Secured(f"https://127.0.0.1:{server.port}", server.node.folder / "ca.pem")
        authority.cert_pem.write_to_path(secured.ca_file)
        server.node.run("users", "useradd", secured.user, "-p", secured.password, "-r", "superuser")
        if roles:
            (config / "roles.yml").write_text(to_yaml(roles, inline=False))
            hashed = (config / "users").read_text().strip().partition(":")[2]
            for file, line in (("users", "{0}:{1}\n"), ("users_roles", "{0}:{0}\n")):
                with (config / file).open("a") as lines:
                    lines.writelines(line.format(role, hashed) for role in roles)
        settings = {
            "xpack.security.enabled": "true",
            "xpack.security.http.ssl.enabled": "true",
            "xpack.security.http.ssl.key": "key.pem",
            "xpack.security.http.ssl.certificate": "certificate.pem",
        }
        server.start(
            settings, Endpoint.with_password(secured.url, secured.user, secured.password, secured.ca_file)
        )
        yield secured


def _elasticsearch(downloads, java):
    """Elasticsearch's own test distribution, which Maven fetches."""
    home = downloads / f"elasticsearch-{ELASTICSEARCH}"
    with FileLock(downloads / "elasticsearch.lock"):
        if not home.exists():
            maven = shutil.which("mvn") or engine_native.download(downloads / "maven", "maven") / "bin/mvn"
            artifact = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{ELASTICSEARCH}:zip"
            with tempfile.TemporaryDirectory(dir=downloads) as folder:
                subprocess.run(
                    [maven, "-q", "-B", "dependency:copy", f"-Dartifact={artifact}", "-DoutputDirectory=."],
                    cwd=folder,
                    env=_with_java(java),
                    check=True,
                )
                zipfile.ZipFile(next(Path(folder).rglob("*.zip"))).extractall(folder)
                unpacked = next(Path(folder).glob("elasticsearch-*/"))
                for program in (unpacked / "bin").iterdir():
                    program.chmod(0o755)
                unpacked.rename(home)
    return home


def _with_java(downloaded):
    """Maven's environment. The machine's own Java comes first, since it has the machine's certificates."""
    if os.getenv("JAVA_HOME") or shutil.which("java"):
        return os.environ
    return {**os.environ, "JAVA_HOME": str(downloaded)}


@contextmanager
def _container(engine):
    from testcontainers.core.container import DockerContainer

    if engine == "elasticsearch":
        container = DockerContainer(engine_docker.build_image(plugin_zip(engine)))
    else:
        # The official image has the plugin built in.
        container = DockerContainer(f"opensearchproject/opensearch:{engine_native.VERSION}").with_envs(
            DISABLE_SECURITY_PLUGIN="true",
            DISABLE_INSTALL_DEMO_CONFIG="true",
            **{"discovery.type": "single-node", "cluster.routing.allocation.disk.threshold_enabled": "false"},
        )
    port = free_port()
    with container.with_bind_ports(9200, ("127.0.0.1", port)):
        wrapped = container.get_wrapped_container()

        def lives():
            wrapped.reload()
            return wrapped.status != "exited"

        endpoint = Endpoint(f"http://127.0.0.1:{port}")
        wait_until_ready(endpoint, lives, lambda: wrapped.logs(tail=20).decode())
        yield endpoint.url
