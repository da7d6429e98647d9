"""The plots of a model's run, as a browser draws them."""

import json
import tempfile
import unittest
from pathlib import Path

from browser import opconform, start_browser
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

HOSTILE = "</script><img src=x onerror=alert(1)>"
CASE = {
    "name": "net",
    "inputs": [{"name": "x", "shape": [50], "random": {"uniform": [11, 12]}}],
    "nodes": [
        {"op": op, "inputs": [f"t{i}" if i else "x"], "outputs": [f"t{i + 1}"]}
        for i, op in enumerate(["Abs", "Exp", "Sqrt", "Log"])
    ],
}


class ModelPage(unittest.TestCase):
    def test_it_shows_error_by_depth_the_first_wrong_layer_and_overflows(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "case.json").write_text(json.dumps(CASE))
        self.assertEqual(opconform(folder, "export-onnx", "case.json", "--out", "."), 0)
        run = "model net --precision fp32 --plugin faulty --option fault=last-element/Sqrt"
        self.assertEqual(opconform(folder, *run.split(), "--out", "report"), 1)
        results = folder / "report/results.jsonl"
        wrong_node = json.loads(results.read_text().splitlines()[2])["node"]
        results.write_text(results.read_text().replace(f'"{wrong_node}"', json.dumps(HOSTILE)))
        opconform(folder, "report", "report")
        browser = self.enterContext(start_browser())
        browser.get((folder / "report/index.html").as_uri())

        text = browser.find_element(By.TAG_NAME, "main").text
        self.assertIn(f'First wrong layer on faulty, fp32: "{HOSTILE}" (Sqrt), node 3 of 4', text)
        self.assertIn("Layers whose activations overflow fp16: 1 of 1 Exp", text)
        self.assertEqual(browser.find_elements(By.CSS_SELECTOR, "img"), [])
        exact, rounded, wrong, after = browser.find_elements(By.CSS_SELECTOR, ".layer-plot circle")
        self.assertLess(rounded.rect["x"], wrong.rect["x"])
        self.assertLess(wrong.rect["y"], min(rounded.rect["y"], after.rect["y"]) - 50)
        self.assertLess(rounded.rect["y"], exact.rect["y"])
        overflow = browser.find_element(By.CSS_SELECTOR, ".layer-plot .overflow").rect
        self.assertAlmostEqual(overflow["x"], rounded.rect["x"], delta=6)

        wrong.click()
        WebDriverWait(browser, 30).until(
            lambda _: browser.find_element(By.ID, "count").text == "1 of 4 results"
        )
        self.assertEqual(browser.get_log("browser"), [])


if __name__ == "__main__":
    unittest.main()
