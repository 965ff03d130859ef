"""Training on Chromium's software WebGPU adapter, and going on without it."""

import pytest
from browser import before_script
from command import read_lines, weights

FEW = {
    "Updates": 4,
    "Layer widths": "16",
    "Learning rate": 0.03,
    "Other settings": "evaluation.enabled = false",
}

# Runs in the worker before its own code: the device is lost once it has been given work.
LOSE_THE_DEVICE = """
const request = GPUAdapter.prototype.requestDevice;
GPUAdapter.prototype.requestDevice = async function (...asked) {
    const device = await request.apply(this, asked), submit = device.queue.submit;
    let submitted = 0;
    device.queue.submit = function (work) {
        submit.call(this, work);
        if (++submitted == 3) device.destroy();
    };
    return device;
};
"""


@pytest.mark.parametrize(
    ("log", "width", "method"),
    [("cartpole", 4, "marwil"), ("cartpole", 4, "cql"), ("pendulum", 3, "iql"), ("pendulum", 3, "td3bc")],
)
def test_updates_on_webgpu_match_the_cpus(visit, site, request, tmp_path, log, width, method):
    tab = visit(site, gpu=True)
    tab.pick(request.getfixturevalue(log))
    for device, place in [("wgpu", "browser, WebGPU"), ("cpu", "browser, CPU")]:
        tab.go("Data")
        tab.train({**FEW, "Method": method, "Compute on": device})
        assert place in tab.page.get_by_role("listitem").filter(has_text="Run").first.inner_text()
        tab.save_run(tmp_path / device)
    [on_gpu], [on_cpu] = (read_lines(tmp_path / device / "metrics.jsonl") for device in ["wgpu", "cpu"])
    assert {"policy_loss", "training_error"} <= set(on_cpu)
    assert on_gpu == pytest.approx(on_cpu, rel=1e-4)
    on_gpu, on_cpu = (weights(tmp_path / device / "policy.safetensors") for device in ["wgpu", "cpu"])
    # Each update moves a weight by about the learning rate, which is 100 times this.
    assert len(on_cpu) == (width + 1) * 16 + 17 * 2 and on_gpu == pytest.approx(on_cpu, abs=3e-4)


def test_a_lost_device_is_reported_and_the_cpu_finishes_the_run(visit, site, cartpole):
    def lose(page):
        before_script(page, "worker-webgpu_loader.js", LOSE_THE_DEVICE)

    tab = visit(site, gpu=True, prepare=lose, may_throw=True)
    tab.pick(cartpole)
    tab.train({**FEW, "Compute on": "wgpu"})
    tab.sees("WebGPU failed, so the run started again on the CPU")
    tab.sees("browser, CPU")


def test_without_webgpu_the_page_says_so_and_uses_the_cpu(visit, site, cartpole):
    tab = visit(site, prepare=lambda page: page.add_init_script("delete Navigator.prototype.gpu"))
    tab.pick(cartpole)
    tab.plan({**FEW, "Compute on": "wgpu"})
    tab.sees("trains on the CPU, because this browser has no WebGPU")
    tab.button("Train in this tab").click()
    tab.sees("browser, CPU")


def test_auto_takes_a_gpu_only_if_it_is_real_and_the_network_is_large(visit, site, cartpole):
    as_real = "Object.defineProperty(GPUAdapterInfo.prototype, 'isFallbackAdapter', {value: false})"
    for script, large in [("", "only imitates one"), (as_real, "the GPU through WebGPU, because")]:
        tab = visit(site, gpu=True, prepare=lambda page, script=script: page.add_init_script(script))
        tab.pick(cartpole)
        tab.plan({"Layer widths": "512, 512"})
        tab.sees(large)
        tab.fill({"Layer widths": ""})
        tab.sees("the CPU, which is faster than a GPU for a network this small")
