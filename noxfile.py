"""Every check. `python3 dev.py test` runs the default sessions; `-s NAME` picks one."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

ROOT = Path(__file__).parent
CACHE = ROOT / ".cache"
PACKAGES = [ROOT / "onnxhub-core", *sorted((ROOT / "plugins").glob("onnxhub-*"))]
PINNED = ("-c", "constraints.txt")
FRAMEWORKS = (*PINNED, "-r", "tests/requirements.txt")
TORCH = "torch==2.13.0"
WITH_TORCH = ("torch", "transformers")
"""The plugins that bring PyTorch."""
TORCH_TESTS = [f"tests/{name}" for name in (*WITH_TORCH, "coreml") if (ROOT / "tests" / name).is_dir()]
NOT_TORCH_TESTS = [f"--ignore={folder}" for folder in TORCH_TESTS]
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
IN_CI = bool(os.environ.get("CI"))
# With two test processes, threads would only fight over the cores. Imports are far slower without bytecode.
QUIET = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "PYTHONDONTWRITEBYTECODE": None,
}

# For each stand-in of tests/runtimes.py: its Python and what it installs.
RUNTIMES = {
    "0.1.4": ("3.7", "onnxruntime==0.1.4", "numpy"),
    "0.3.0": ("3.7", "onnxruntime==0.3.0", "numpy"),
    "openvino": ("3.11", "openvino", "-c", "constraints.txt"),
    # For --source-python.
    "sklearn-0.22": ("3.7", "scikit-learn==0.22.2.post1", "pandas"),
}
MATRIX = runpy.run_path(str(ROOT / "tests" / "matrix" / "releases.py"))
IMBALANCED_LEARN = ("imbalanced-learn", "sklearn-compat")
NEWEST_PYTHON = "3.14"
"""The newest for which onnxruntime has wheels."""
LATER_PYTHONS = ["3.12", "3.13", NEWEST_PYTHON]


def ours(*names):
    """What installs core and these plugins, or else all that do not bring PyTorch."""
    folders = {path.name.removeprefix("onnxhub-"): path for path in PACKAGES}
    chosen = ["core", *names] if names else [name for name in folders if name not in WITH_TORCH]
    return [word for name in chosen for word in ("-e", str(folders[name]))]


def environment(session, name, python, *requirements):
    """Makes an environment in .cache, for sessions that need it on another Python or share it. Gives its folder."""
    folder, uv = CACHE / name, (sys.executable, "-m", "uv", "-q")
    session.run_install(*uv, "venv", "--allow-existing", "-p", python, str(folder))
    session.run_install(*uv, "pip", "install", "-p", str(folder), *requirements)
    return folder


def enter(session, folder):
    """Spark's workers and the tests' commands find their programs on PATH."""
    session.env["PATH"] = f"{folder / PROGRAMS}{os.pathsep}{os.environ['PATH']}"


def enter_frameworks(session):
    """One environment for all sessions that need every framework, since building it takes over a minute."""
    enter(session, environment(session, "frameworks", sys.executable, *ours(), *FRAMEWORKS))


def enter_torch(session):
    """PyTorch comes through pip, which is where a machine is told of a build for its processor alone."""
    folder = environment(session, "torch", sys.executable, "pip")
    session.run_install(
        str(folder / PROGRAMS / "python"), "-m", "pip", "install", "-q", "--no-compile", TORCH, external=True
    )
    plugins = ours("sklearn", "media", *(Path(folder).name for folder in TORCH_TESTS))
    enter(session, environment(session, "torch", sys.executable, *plugins, "-r", "tests/torch/requirements.txt"))


def pytest(session, *arguments, workers=2, together="loadfile"):
    program = shutil.which("pytest", path=session.env.get("PATH") or session.bin)
    session.run(program, "-q", "-n", str(workers), "--dist", together, *arguments, *session.posargs, env=QUIET)


def marked(mark):
    """Arguments that pick the tests with this mark. Naming their files saves importing all the others."""
    files = [path for path in sorted(ROOT.glob("tests/**/test_*.py")) if f"tests/{path.parent.name}" not in TORCH_TESTS]
    return "-m", mark, *(str(path) for path in files if f"mark.{mark}" in path.read_text(encoding="utf-8"))


def find_python(session, version):
    """From PATH, or else from conda-forge. Without either, the session is skipped; in CI it fails."""
    prefix = CACHE / "pythons" / version
    for python in (shutil.which(f"python{version}"), prefix / "bin" / "python"):
        if (
            python
            and Path(python).exists()
            and not subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode
        ):
            return str(python)
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    command = [
        conda,
        "create",
        "-qy",
        "-p",
        prefix,
        "--override-channels",
        "-c",
        "conda-forge",
        f"python={version}",
        "pip",
    ]
    if conda is None or subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        (session.error if IN_CI else session.skip)(
            f"there is no python{version} on PATH, and no micromamba or conda could install it"
        )
    return str(prefix / "bin" / "python")


@nox.session
def lint(session):
    """ruff on all code, strict mypy on the source, and the import contracts."""
    session.install(*PINNED, "ruff", "mypy", "import-linter", "types-PyYAML", "sqlglot", "h5py", *ours())
    session.install("--no-deps", *ours(*WITH_TORCH))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", *(str(path / "src") for path in PACKAGES))
    session.run("lint-imports", "--no-cache")


@nox.session(default=False)
def quick(session):
    """Core's main path with scikit-learn, in under a minute."""
    session.install(*PINNED, "pytest", "pytest-xdist", "hypothesis", "pandas", "polars", "pyarrow", *ours("sklearn"))
    files = [f"tests/core/test_{name}.py" for name in ("api", "builder", "lowering", "maths", "verification")]
    pytest(session, *files, "tests/sklearn/test_shapes.py", "-m", "not slow and not old_runtime")


@nox.session(venv_backend="none")
def tests(session):
    """Core and the plugins, against the real frameworks. The session `pytorch` has the others."""
    enter_frameworks(session)
    pytest(session, *NOT_TORCH_TESTS, "-m", "not slow and not old_runtime and not install and not triton")


def install_runtime(session, name, python, *requirements):
    try:
        environment(session, f"runtimes/{name}", find_python(session, python), "--no-build", *requirements)
    except nox.command.CommandFailed:
        (session.error if IN_CI else session.skip)(f"{requirements[0]} has no wheel for this machine")


def install_matrix(session, releases):
    """These onnxruntime releases, those of the old hosts, and the browser build."""
    for release in MATRIX["ON_OLD_HOSTS"]:
        install_runtime(session, release, "3.7", f"onnxruntime=={release}", "numpy")
    for release in releases:
        install_runtime(session, release, "3.11", f"onnxruntime=={release}", "numpy<2")
    if not shutil.which("npm"):
        (session.error if IN_CI else session.skip)("the browser build of onnxruntime needs Node and npm")
    folder, package = str(CACHE / "runtimes" / "web"), f"onnxruntime-web@{MATRIX['WEB']}"
    session.run_install("npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, package)


@nox.session(venv_backend="none")
def runtimes(session):
    """Our files on the stand-ins for the targets, and the part of the runtime matrix that CI has time for."""
    for name, (python, *requirements) in RUNTIMES.items():
        install_runtime(session, name, python, *requirements)
    install_matrix(session, MATRIX["IN_CI"])
    # The Node client of `onnxhub package` runs on this. Its install script would only fetch GPU libraries.
    folder = str(CACHE / "runtimes" / "node")
    session.run_install("npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, "onnxruntime-node@1.31.1")
    enter_frameworks(session)
    pytest(session, *marked("old_runtime"), "-m", "old_runtime and not slow")


@nox.session(venv_backend="none")
def pytorch(session):
    """PyTorch, Hugging Face and Core ML. It downloads tokenizers, and uses what `runtimes` has installed."""
    enter_torch(session)
    pytest(session, *TORCH_TESTS, "-m", "not slow", together="load")


@nox.session(venv_backend="none", default=False)
def slow_pytorch(session):
    """More kinds of network, real models from the hub, and an install from wheels. Too long for CI."""
    enter_torch(session)
    pytest(session, *TORCH_TESTS, "-m", "slow", together="load")


@nox.session(venv_backend="none", default=False)
def matrix(session):
    """The whole corpus on onnxruntime 1.8, 1.12, every minor release from 1.15 on, and the browser build."""
    install_matrix(session, MATRIX["EVERY_MINOR"])
    enter_frameworks(session)
    session.env["ONNXHUB_EVERY_RELEASE"] = "1"
    pytest(session, "tests/matrix", "-m", "old_runtime", together="load")


@nox.session(venv_backend="none")
@nox.parametrize("end", ["lowest", "newest"], ids=["lowest", "newest"])
def floors(session, end):
    """The main job with the lowest versions that the packages declare, and with the newest Python and packages."""
    extras = {"core": "[parquet]", "lightgbm": "[lightgbm]", "statsmodels": "[statsmodels]"}
    if end == "lowest":
        python, others = "3.11", ["--resolution", "lowest-direct"]
        extras["xgboost"] = "[xgboost]"
    else:
        python, others = NEWEST_PYTHON, ["xgboost-cpu"]
    for path in PACKAGES:
        # These libraries need recent releases of the others, and so would lift the versions under test.
        if path.name.removeprefix("onnxhub-") in (*WITH_TORCH, "category-encoders", "feature-engine", "skrub"):
            continue
        others += ["-e", f"{path}{extras.get(path.name.removeprefix('onnxhub-'), '')}"]
    folder = environment(session, f"floors-{end}", find_python(session, python), "pytest>=8", "skops>=0.13", *others)
    session.run(str(folder / PROGRAMS / "pytest"), "-q", "tests/matrix/test_main_job.py", *session.posargs, env=QUIET)


def enter_python(session, version):
    """What the interpreter's tests need, on another Python."""
    tools = ("pytest", "pytest-xdist", "pandas", "polars", "pyarrow", "pydantic")
    enter(session, environment(session, f"python-{version}", find_python(session, version), *tools, *ours("sklearn")))


@nox.session(venv_backend="none")
@nox.parametrize("version", LATER_PYTHONS, ids=LATER_PYTHONS)
def interpreter(session, version):
    """The interpreter on the bytecode of each later Python. `random_functions` adds the libraries' rules."""
    enter_python(session, version)
    session.env["ONNXHUB_SEEDS"] = "0:3"  # `tests` runs more of the random functions
    files = [f"tests/core/trace/test_{name}.py" for name in ("expressions", "generated", "statements")]
    pytest(session, *files, together="load")


@nox.session(venv_backend="none", default=False)
@nox.parametrize("version", ["3.11", *LATER_PYTHONS], ids=["3.11", *LATER_PYTHONS])
def random_functions(session, version):
    """All of the interpreter's tests, with many more seeds of the random functions. Too long for CI."""
    enter_python(session, version)
    session.env["ONNXHUB_SEEDS"] = os.environ.get("ONNXHUB_SEEDS", "3:500")
    pytest(session, "tests/core/trace", together="load")


@nox.session
def oldest_sklearn(session):
    """The scikit-learn plugin on the oldest release that it supports."""
    oldest = ("scikit-learn==1.4.0", "numpy<2", "scipy<1.14", "pandas<2.3")
    session.install("pytest", "pytest-xdist", "hypothesis", "pyarrow", "imbalanced-learn", *oldest)
    session.install("cloudpickle", "dill", "skops", *oldest)
    session.install(*ours("sklearn"))
    pytest(session, "tests/sklearn", "-m", "not slow and not old_runtime")


@nox.session(venv_backend="none")
def newest_sklearn(session):
    """The scikit-learn plugin on the newest release, which needs Python 3.12."""
    tools = ("pytest", "pytest-xdist", "hypothesis", "pandas", "polars", "pyarrow", "cloudpickle", "dill", "skops")
    requirements = (*tools, "scikit-learn==1.10.*", *ours("sklearn"))
    folder = environment(session, "newest-sklearn", find_python(session, "3.12"), *requirements)
    # imbalanced-learn asks for an earlier scikit-learn, and works with this one.
    session.run_install(
        sys.executable, "-m", "uv", "-q", "pip", "install", "-p", str(folder), "--no-deps", *IMBALANCED_LEARN
    )
    enter(session, folder)
    # The support table is that of the pinned release, and `tests` checks it.
    pytest(session, "tests/sklearn", "-m", "not slow and not old_runtime", "-k", "not support_table", together="load")


@nox.session(venv_backend="none")
@nox.parametrize("release", ["1.7", "2.1", "newest"], ids=["1.7", "2.1", "newest"])
def xgboost(session, release):
    """The XGBoost plugin on other releases. The newest needs Python 3.12."""
    older = ["scikit-learn==1.5.*", "pandas<3", "setuptools<81"]
    wanted = {
        "1.7": ["xgboost==1.7.*", "numpy<2", *older],
        "2.1": ["xgboost-cpu==2.1.*", *older],
        "newest": ["xgboost-cpu==3.4.*", "pandas"],
    }
    python = find_python(session, "3.12" if release == "newest" else "3.11")
    requirements = ("pytest", "pytest-xdist", *ours("sklearn", "xgboost"), *wanted[release])
    enter(session, environment(session, f"xgboost-{release}", python, *requirements))
    pytest(session, "tests/xgboost", "-k", "not mutated", together="load")


@nox.session
def keras_on_jax(session):
    """Keras models in memory on another backend, with no TensorFlow."""
    session.install(*PINNED, "pytest", "pytest-xdist", "keras", "jax")
    session.install(*ours("keras"))
    session.run("pytest", "-q", "tests/keras/test_backends.py", *session.posargs, env=QUIET | {"KERAS_BACKEND": "jax"})


@nox.session(venv_backend="none", default=False)
def sklearn_releases(session):
    """Fits every estimator under each release of scikit-learn from 0.20, and converts its pickle. Too long for CI."""
    enter_frameworks(session)
    folder = str(CACHE / "sklearn-releases")
    path = os.pathsep.join([session.env["PATH"], str(Path(find_python(session, "3.7")).parent)])
    python = shutil.which("python", path=session.env["PATH"])
    session.run(python, "-m", "tests.sklearn.releases.make", "--all", folder, env=QUIET | {"PATH": path})
    session.env["SAVED_MODELS"] = folder
    pytest(session, "tests/sklearn/test_releases.py", "-m", "slow", "-rP", together="load")


@nox.session(default=False)
def spark3(session):
    """Live models, and verifying and scoring on a cluster, with Spark 3.5."""
    session.install("pytest", "pytest-xdist", "pyspark==3.5.*", "pandas<3", "setuptools", "scikit-learn")
    session.install(*ours("spark", "sklearn"))
    pytest(session, "tests/spark/test_live.py", "-m", "not slow", workers=0)


@nox.session(default=False)
def triton(session):
    """The Triton folders on a real server. Its Python backend needs Linux, a shared libpython and NumPy 1."""
    session.install("pytest", "pytest-xdist", "nvidia-pytriton==0.7.*", "numpy<2", "pandas", *ours("sklearn"))
    pytest(session, *marked("triton"), workers=0)


@nox.session(venv_backend="none")
def installs(session):
    """Wheels and git URLs into empty environments: each plugin alone, and one made from the template."""
    enter_frameworks(session)
    pytest(session, *marked("install"), "-rP", "--show-capture=stdout", together="load")


@nox.session(venv_backend="none", default=False)
def slow(session):
    """Whole networks and large samples. Too long for CI."""
    enter_frameworks(session)
    pytest(session, *marked("slow"), workers=0)


@nox.session(default=False)
def benchmarks(session):
    """Us beside skl2onnx, onnxmltools, tf2onnx and the frameworks. Arguments after `--` pick models."""
    session.install(*ours(), *FRAMEWORKS)
    session.install("-r", "benchmarks/requirements.txt")
    session.run("python", "-m", "benchmarks", *session.posargs, env={"PYTHONDONTWRITEBYTECODE": None})


@nox.session(venv_backend="none", default=False)
def sentence_benchmark(session):
    """From a text to its embedding, beside sentence-transformers."""
    enter_torch(session)
    session.run(shutil.which("python", path=session.env["PATH"]), "-m", "benchmarks.sentences", env=QUIET)
