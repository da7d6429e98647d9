"""Measures the harness itself. docs/performance.md has the figures.

usage: python3 scripts/benchmark.py [suite] [smoke] [onnx] [latency] [scaling] [python]
                                    [large] [limits] [page] [models]

`onnx` needs the Python packages onnx 1.22 and onnxruntime, `python` and `large` need NumPy, and
`page` needs selenium and Chromium. `models` needs onnx and onnxruntime,
and $MODELS to name a folder that scripts/fetch_models.py has filled.
"""

import functools
import importlib
import json
import math
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "build/bin/opconform"
MIB = 1 << 20

BACKEND_TEST = """
import json, sys, unittest, onnx.backend.test, onnxruntime, onnxruntime.backend
onnxruntime.set_default_logger_severity(4)
runner = onnx.backend.test.BackendTest(onnxruntime.backend)
tests = runner.test_cases["OnnxBackendNodeModelTest"]
suite = unittest.TestSuite(tests(name + "_cpu") for name in json.load(open(sys.argv[1])))
result = unittest.TestResult()
suite.run(result)
bad = {test._testMethodName[:-4] for test, _ in result.errors + result.failures + result.skipped}
print(json.dumps(sorted(bad)))
"""


@dataclass
class Measurement:
    seconds: float
    processor_seconds: float
    peak_bytes: int
    exit_code: int
    output: str


def bytes_in(path: str, *keys: str) -> int:
    """The sum of some lines of a file in /proc, which gives them in KiB."""
    rows = (line.split() for line in Path(path).read_text().splitlines())
    return 1024 * sum(int(row[1]) for row in rows if row[0].rstrip(":") in keys)


def shared_memory() -> int:
    """Of the whole machine: a memory file counts whether or not any process has it mapped."""
    return bytes_in("/proc/meminfo", "Shmem")


def memory_under(pid: int) -> int:
    """The resident bytes of a process and all its descendants, without shared memory."""
    try:
        own = bytes_in(f"/proc/{pid}/status", "RssAnon", "RssFile")
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    children = " ".join(lists).split()
    return own + sum(memory_under(int(child)) for child in children)


def processor_time_of_children() -> float:
    """Of those that have ended, with their own children."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(
    *command: object, cap: int = resource.RLIM_INFINITY, interval: float = 0.05
) -> Measurement:
    peak = 0
    shared_before = shared_memory()
    has_ended = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not has_ended.wait(interval):
            peak = max(peak, memory_under(process.pid) + shared_memory() - shared_before)

    limit = ["prlimit", f"--as={cap}"] if cap != resource.RLIM_INFINITY else []
    with tempfile.TemporaryFile("w+") as output:
        start, used_before = time.perf_counter(), processor_time_of_children()
        process = subprocess.Popen([*limit, *map(str, command)], stdout=output, stderr=output)
        threading.Thread(target=watch).start()
        process.wait()
        seconds = time.perf_counter() - start
        has_ended.set()
        output.seek(0)
        used = processor_time_of_children() - used_before
        return Measurement(seconds, used, peak, process.returncode, output.read())


def run(*arguments: object) -> Measurement:
    measured = measure(PROGRAM, "run", *arguments, "--out", "report")
    if measured.exit_code != 0:
        sys.exit(measured.output)
    return measured


def median_seconds(action: Callable[[], Measurement], times: int) -> float:
    return statistics.median(action().seconds for _ in range(times))


def write(name: str, content: object) -> str:
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def suite() -> None:
    run("--plugin", "opencl", ROOT / "cases/pytorch", ROOT / "cases/kernels")  # The kernel cache.
    whole = run()
    print(whole.output.splitlines()[-2])
    print(f"suite: {whole.seconds:.1f} s, {whole.peak_bytes / MIB:.0f} MiB with its workers")


def smoke() -> None:
    seconds = median_seconds(lambda: run("--tag", "smoke"), 3)
    measure(PROGRAM, "audit", "--out", "whole", "--timeout", 300)
    measure(PROGRAM, "audit", "--tag", "smoke", "--out", "smoke", "--timeout", 300)
    whole, caught = (
        Path(folder, "audit.jsonl").read_text().count('"status":"caught"')
        for folder in ("whole", "smoke")
    )
    print(f"smoke: {seconds:.1f} s; catches {caught} of {whole} faults, {caught / whole:.1%}")


def onnx() -> None:
    tests = Path(importlib.import_module("onnx").__path__[0]) / "backend/test/data/node"
    measure(PROGRAM, "import-onnx", tests, "--out", "all")
    run("all", "--plugin", "cpu", "--precision", "fp32")
    results = map(json.loads, Path("report/results.jsonl").read_text().splitlines())
    files = {r["case"].split("/")[1]: Path(r["file"]) for r in results if r["verdict"] == "pass"}

    def theirs() -> Measurement:
        return measure(sys.executable, "-W", "ignore", "-c", BACKEND_TEST, "names.json")

    def ours() -> Measurement:
        return run("both", "--plugin", "cpu", "--precision", "fp32")

    # A test that either side declines or fails would cost it nothing, so neither gets it.
    write("names.json", list(files))
    for name in json.loads(theirs().output.splitlines()[-1]):
        files.pop(name).unlink()
    write("names.json", list(files))
    Path("all").rename("both")
    for file in set(Path("both").glob("*.json")) - {Path("both", f.name) for f in files.values()}:
        file.unlink()
    pairs = [(ours().seconds, theirs().seconds) for _ in range(9)]
    our_rate, their_rate = (
        len(files) / statistics.median(side) for side in zip(*pairs, strict=True)
    )
    print(
        f"onnx: {len(files)} tests; opconform {our_rate:.0f} a second, BackendTest "
        f"{their_rate:.0f}; ratio {our_rate / their_rate:.1f}"
    )


def latency() -> None:
    one = ["--plugin", "cpu", "--case", "grad/relu6/default"]
    alone = median_seconds(lambda: run(ROOT / "cases/founding/relu6.json", *one), 21)
    selected = median_seconds(lambda: run("--op", "Relu6", *one), 21)
    print(
        f"latency: one case {1e3 * alone:.0f} ms; selecting adds {1e3 * (selected - alone):.0f} ms"
    )


def small_additions(count: int) -> str:
    vary = {"I": list(range(count // 100)), "N": list(range(1, 101))}
    case = {"op": "Add", "vary": vary, "inputs": [{"shape": [4, "$N"]}, {"shape": ["$N"]}]}
    return write("many.json", case)


def scaling() -> None:
    for count in (10_000, 100_000):
        runs = [run(small_additions(count), "--plugin", "cpu") for _ in range(3)]
        seconds = statistics.median(each.seconds for each in runs)
        peak = max(each.peak_bytes for each in runs)
        print(f"scaling: {count} cases, {seconds:.2f} s, {peak / MIB:.0f} MiB")


def python() -> None:
    count = 20_000
    plugin = write("adder.py", 'import numpy, opconform\nopconform.op("Add")(numpy.add)\n')
    common = (small_additions(count), "--precision", "fp32", "--python", sys.executable)
    for name in (plugin, "cpu"):
        runs = [run(*common, "--plugin", name) for _ in range(3)]
        if any(f"PASSED: {count} pass" not in each.output for each in runs):
            sys.exit(f"not every case passed on {name}:\n{runs[-1].output}")
        rate = count / statistics.median(each.seconds for each in runs)
        cost = 1e3 * statistics.median(each.processor_seconds for each in runs) / count
        print(
            f"python: {count} cases on {name}, {rate:.0f} a second; "
            f"{cost:.2f} ms of processor time each, in the host and its workers"
        )


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def beside_numpy(op: str, shapes: list[list[int]], peer: Callable[[], object]) -> None:
    """`shapes` are those of the inputs and then of the output."""
    case = write("large.json", {"op": op, "inputs": [{"shape": each} for each in shapes[:-1]]})
    pairs = [
        (run(case, "--plugin", "cpu", "--precision", "fp32"), seconds_of(peer)) for _ in range(5)
    ]
    ours = statistics.median(measured.seconds for measured, _ in pairs)
    theirs = statistics.median(seconds for _, seconds in pairs)
    peak = max(measured.peak_bytes for measured, _ in pairs)
    tensors = 4 * sum(map(math.prod, shapes))
    print(
        f"large: {op} {shapes[:-1]}, {ours:.2f} s, "
        f"{ours / theirs:.1f} times NumPy's {theirs:.2f} s; "
        f"{peak / MIB:.0f} MiB, {peak / tensors:.2f} times the tensors"
    )


def large() -> None:
    numpy = importlib.import_module("numpy")
    random = numpy.random.default_rng(0)

    def relu(count: int) -> None:
        x = random.uniform(-1, 1, count).astype(numpy.float32)
        assert numpy.array_equal(numpy.maximum(x, 0), numpy.maximum(x, 0))

    for count in (50_000_000, 500_000_000):
        beside_numpy("Relu", [[count], [count]], functools.partial(relu, count))
    for n in (4096, 40960):
        a, b = random.uniform(-1, 1, (512, 4096)), random.uniform(-1, 1, (4096, n))
        shapes = [[512, 4096], [4096, n], [512, n]]
        beside_numpy("MatMul", shapes, functools.partial(numpy.matmul, a, b))


def limits() -> None:
    def relu(shape: list[int], **more: object) -> object:
        return {"op": "Relu", "inputs": [{"shape": shape}], **more}

    nodes = [{"op": "Neg", "inputs": [f"t{i}"], "outputs": [f"t{i + 1}"]} for i in range(100_000)]
    files = {
        "file size": " " * (65 * MIB),
        "nesting": "[" * 10_000_000,
        "rank": relu([1] * 1_000_000),
        "elements": relu([1 << 31, 1 << 31, 4]),
        "computed elements": {"op": "Add", "inputs": [{"shape": [99999, 1]}, {"shape": [99999]}]},
        "nodes": {"nodes": nodes, "inputs": [{"name": "t0", "shape": [1]}]},
        "combinations": relu([1], vary={f"V{i}": list(range(1000)) for i in range(50)}),
    }
    for name, content in files.items():
        refusal = measure(PROGRAM, "check", write("over.json", content), cap=4096 * MIB)
        cause = re.sub(r"^over.json\S* ", "", refusal.output.splitlines()[0])[:100]
        print(f"limits: {name}: exit {refusal.exit_code} in {refusal.seconds:.2f} s: {cause}")


def page() -> None:
    vary = {"I": list(range(200)), "N": list(range(1, 101))}
    cases = [
        {"name": f"page/{op}/{i}", "op": op, "vary": vary, "inputs": [{"shape": [2, 8, "$N"]}]}
        for i, op in enumerate(["Abs"] + ["Neg"] * 9)
    ]
    options = "--plugin faulty --option fault=last-element/Abs --precision fp32 --no-rerun".split()
    made = measure(
        PROGRAM, "run", write("page.json", {"cases": cases}), *options, "--out", "report"
    )
    sys.path.append(str(ROOT / "reports/tests"))
    path = Path("report/index.html").resolve()
    with importlib.import_module("browser").start_browser() as browser:

        def open_page() -> float:
            browser.get("about:blank")
            start = time.perf_counter()
            browser.get(path.as_uri())
            browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
            return time.perf_counter() - start

        seconds = statistics.median(open_page() for _ in range(5))
        shown = browser.find_element("id", "count").text
    print(made.output.splitlines()[-2])
    print(f"page: {shown}; {path.stat().st_size / 1e6:.1f} MB, opens in {seconds:.2f} s")


def weights_and_activations(path: Path) -> tuple[int, int]:
    """In the model's own dtypes: the bytes of its weights, and the most that are live at once."""
    onnx = importlib.import_module("onnx")
    proto = onnx.load(path)
    stored = [*proto.graph.initializer, *(a.t for n in proto.graph.node for a in n.attribute)]
    weights = sum(len(tensor.raw_data) for tensor in stored)
    nodes = [node for node in proto.graph.node if node.op_type != "Constant"]
    names = [name for node in nodes for name in node.output]
    del proto.graph.output[:]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    inputs = map(onnx.load_tensor, path.parent.glob("test_data_set_0/input_*.pb"))
    session = importlib.import_module("onnxruntime").InferenceSession(proto.SerializeToString())
    arrays = session.run(names, {each.name: onnx.numpy_helper.to_array(each) for each in inputs})
    sizes = {name: array.nbytes for name, array in zip(names, arrays, strict=True)}
    last_use = {name: depth for depth, node in enumerate(nodes) for name in node.input}
    live: set[str] = set()
    most = 0
    for depth, node in enumerate(nodes):
        live = {name for name in live if last_use.get(name, depth) >= depth} | set(node.output)
        most = max(most, sum(sizes[name] for name in live))
    return weights, most


def models() -> None:
    if "MODELS" not in os.environ:
        print("models: not measured, as $MODELS is not set")
        return
    for name in ("resnet18", "minilm"):
        path = ROOT / os.environ["MODELS"] / name / "model.onnx"
        words = ("model", path, "--plugin", "cpu", "--complete", "--out", "report")
        measured = measure(PROGRAM, *words, interval=0.005)
        if measured.exit_code != 0:
            sys.exit(measured.output)
        weights, live = weights_and_activations(path)
        print(
            f"models: {name}, {measured.seconds:.1f} s, {measured.peak_bytes / MIB:.0f} MiB; "
            f"weights {weights / MIB:.0f} MiB, live activations {live / MIB:.1f} MiB"
        )


def main() -> None:
    benchmarks = (suite, smoke, onnx, latency, scaling, python, large, limits, page, models)
    known = {each.__name__: each for each in benchmarks}
    if not known.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for name in sys.argv[1:] or known:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            known[name]()
            os.chdir(ROOT)


if __name__ == "__main__":
    main()
