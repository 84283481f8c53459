"""The console, used as a person uses it."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import harness
import numpy as np
from browser_test import BrowserTest
from onnx_bytes import adder, external, tensor
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
FALLING = """
loss = ones([])
for step in range(10 ** 12):
    loss = loss * 0.99999
    if step % 100 == 0:
        yield step, loss
"""


class Results(BrowserTest):
    def pixels(self):
        read = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
        return np.reshape(self.view("Heat map").get_by_role("img").evaluate(read), (-1, 4))[:, :3].tolist()

    def strokes(self):
        """The first line's unbroken runs, as points with y from 0 at the top to 1000."""
        path = self.view("Line").locator("path").first.get_attribute("d")
        return [[tuple(map(float, point.split())) for point in run.split("L")] for run in path.split("M")[1:]]

    def test_each_example_runs_and_gets_a_fitting_view(self):
        fitting = {
            "Search": ("score", "Table"),
            "Gradient": ("slope", "Line"),
            "Ripples": ("height", "Heat map"),
            "Training": ("fit", "Line"),
            "Waves": ("waves", "Line"),
        }
        expect(self.page.locator("#examples button")).to_have_count(len(fitting))
        for example, (name, view) in fitting.items():
            self.page.get_by_role("button", name=example).click()
            expect(self.result(name).get_by_role("button", pressed=True)).to_have_text(view)

    def test_tables_lose_nothing(self):
        columns = {
            "bool": "true false",
            "int8": "-128 127",
            "int16": "-32768",
            "int32": "-2147483648",
            "int64": "9007199254740993 -9223372036854775808",
            "uint8": "255",
            "uint16": "65535",
            "uint32": "4294967295",
            "uint64": "18446744073709551615",
            "float16": "-1.5 65504 5.9604645e-8 Infinity NaN",
            "bfloat16": "-2.5 1.0078125 -Infinity",
            "float32": "0.1 -0 3.4028235e+38 1e-45 NaN",
            "float64": "0.30000000000000004 -1e+308",
        }
        inputs = ", ".join(
            f'"{t}": {{"dtype": "{t}", "data": [{", ".join(v.split())}]}}' for t, v in columns.items()
        )
        self.run_program("\n".join(f"{t} = {t}" for t in columns), f"{{{inputs}}}", ", ".join(columns))
        for dtype, values in columns.items():
            self.assertEqual(self.result(dtype).locator("td").all_text_contents(), values.split())
            expect(self.result(dtype).get_by_role("heading")).to_have_text(
                f"{dtype} {dtype} [{len(values.split())}]"
            )

    def test_complex_numbers_are_written_whole_and_drawn_by_magnitude(self):
        self.run_program("z = [3 + 4j, 0.1 - 2j]")
        self.assertEqual(self.result("z").locator("td").all_text_contents(), ["3+4j", "0.1-2j"])
        self.result("z").get_by_role("button", name="Heat map").click()
        expect(self.result("z").locator(".legend")).to_have_text("25")
        expect(self.result("z")).to_contain_text("magnitudes")

    def test_outputs_keep_the_programs_order(self):
        self.run_program("score, row = topk([3, 9], k=1)")
        headings = self.page.get_by_role("article").get_by_role("heading")
        expect(headings).to_have_text(["score float32 [1]", "row int64 [1]"])

    def test_every_rank(self):
        self.run_program(
            "a = 2 ** 62 + 1; b = zeros([3, 0]); c = arange(24).reshape(2, 3, 2, 2)", outputs="a b c"
        )
        expect(self.result("a")).to_contain_text(str(2**62 + 1))
        expect(self.result("b")).to_contain_text("no elements")
        expect(self.page.get_by_role("heading", level=3)).to_contain_text(["a int64", "b float32", "c int64"])
        self.assertEqual(self.cells("c"), ["0", "1", "2", "3"])
        self.result("c").get_by_label("Axis 0").fill("1")
        self.result("c").get_by_label("Axis 1").fill("99")
        self.assertEqual(self.cells("c"), ["20", "21", "22", "23"])

    def test_plots_set_apart_what_is_not_finite(self):
        self.run_program("x", '{"x": {"dtype": "float64", "data": [-1.7e308, 0, NaN, 1.7e308, -Infinity]}}')
        self.assertEqual(self.strokes(), [[(0, 1000), (250, 500)], [(750, 0)]])
        expect(self.result()).to_contain_text("left out: 2")
        low, middle, nan, high, infinite = self.pixels()
        self.assertTrue(sum(low) < sum(middle) < sum(high))
        self.assertEqual(nan, infinite)
        self.assertNotIn(nan, (low, middle, high))
        self.result().get_by_role("img").hover()
        expect(self.result().locator("output")).to_have_text("[2] = NaN")

        self.run_program("[nan, inf]")
        self.assertEqual(self.pixels(), [nan, nan])
        expect(self.view("Line")).to_contain_text("no finite value")
        self.run_program("[7]")
        self.assertEqual(self.strokes(), [[(500, 500)]])

    def test_large_results_stay_small_on_the_page(self):
        self.run_program("arange(2000000) == 1234567")
        (points,) = self.strokes()
        self.assertLess(len(points), 2001)
        self.assertEqual([x for x, y in points if y == 0], [617])
        self.view("Table").get_by_label("From row").fill("1234566")
        self.assertEqual(self.cells(), ["false", "true"] + 98 * ["false"])

        self.run_program("broadcast_to(ones(1, 'uint8'), [257, 1024, 1024])")
        expect(self.page.get_by_role("alert")).to_contain_text("257 MiB")

        self.run_program("arange(1000000).reshape(1000, 1000)")
        expect(self.result()).to_contain_text("mean of a block")
        self.view("Table").get_by_label("From column").fill("998")
        self.assertEqual(self.cells()[:3], ["998", "999", "1998"])

    def test_an_error_has_a_caret_and_text_stays_text(self):
        faulty = f"b =\tsoftmx(a)  # {MARKUP}"
        self.run_program(f"a = 1\n{faulty}")
        expect(self.page.get_by_role("alert")).to_contain_text("did you mean 'softmax'")
        self.assertEqual(self.page.locator(".fault").text_content(), f"{faulty}\n   \t^")
        self.run_program("1", json.dumps({MARKUP: 1}))
        expect(self.page.get_by_role("alert")).to_contain_text(MARKUP)
        expect(self.page.locator("main img")).to_have_count(0)

    def test_malformed_inputs_are_not_sent(self):
        for inputs in "[1]", '{"x": 1,}', '{"x": 1}, "store": "x"':
            self.run_program("x", inputs)
            expect(self.page.get_by_role("alert")).to_contain_text("The inputs must be a JSON object")
            expect(self.page.locator("#copy")).to_be_disabled()
        self.assertFalse([url for url in self.requested if url.endswith("/run")])

    def test_the_copied_command_gives_the_same_result(self):
        program = "y = astype(x, 'int64') + 1  # it's \"$HOME\" `exit 1` $(exit 1) \\ é !!\ny * 1"
        self.run_program(program, '\ufeff{\n\t"x": [9007199254740992, -3]\n}')
        command = self.copied_command()
        data = json.loads(self.output_of("sh", "-c", command))["result"]["data"]
        self.assertEqual(data, [2**53 + 1, -2])
        self.assertEqual(self.cells(), [str(value) for value in data])
        sent = self.output_of("sh", "-c", f'curl() {{ printf %s "$3"; }}; {command}')
        self.assertEqual(json.loads(sent)["program"], program)


class Explaining(BrowserTest):
    def test_each_step_has_a_bar_beside_its_lines(self):
        session = self.enterContext(self.client.session("plans"))
        self.addCleanup(session.delete)
        session.put("w", np.ones((256, 256), np.float32))
        self.field("Session").select_option("plans")
        self.field("Store").fill("y")
        lines = ["h = x @ w", "", "s = cumsum(h, axis=1)", f"y = tanh(s) + 1  # {MARKUP}"]
        with self.page.expect_response("**/explain?profile=true") as response:
            steps = self.explain_program("\n".join(lines), '{"x": {"shape": [64, 256]}}')
        sent = response.value.json()["steps"]
        expect(steps).to_have_count(len(sent))
        for step, shown in zip(sent, steps.all(), strict=True):
            self.assertEqual(shown.locator("code").all_text_contents(), [lines[n - 1] for n in step["lines"]])
            expect(shown).to_contain_text(step["summary"])
            length = shown.get_by_role("progressbar").evaluate("bar => bar.position")
            self.assertAlmostEqual(length, step["ms"] / max(each["ms"] for each in sent))
        expect(steps.last).to_contain_text(MARKUP)
        expect(self.page.locator("main img")).to_have_count(0)
        expect(self.page.locator("#results")).to_contain_text("y float32 [64, 256]")
        expect(self.page.locator("#outcome-note")).to_contain_text("does not batch")
        expect(self.page.get_by_role("list", name="Notes")).to_contain_text("it stores")
        self.assertEqual(list(session.tensors()), ["w"])

    def test_a_long_plan_stays_small_on_the_page(self):
        steps = self.explain_program("x = x + 1\n" * 10 + "x = cumsum(x)\n" * 120, '{"x": {"shape": [3]}}')
        expect(steps).to_have_count(100)
        expect(self.page.locator("#results")).to_contain_text("quicker steps are not shown")
        steps = self.explain_program("x = x + 1\n" * 10, '{"x": {"shape": [3]}}')
        expect(steps).to_contain_text(["and 4 more lines"])
        expect(self.page.get_by_role("list", name="Notes")).to_have_count(0)

    def test_a_fault_is_shown_as_for_a_run(self):
        expect(self.explain_program("ones(2) + ones(3)")).to_have_count(0)
        expect(self.page.locator("#outcome-note")).to_contain_text("shape_mismatch at line 1")
        expect(self.page.locator(".fault")).to_contain_text("^")


class Following(BrowserTest):
    def setUp(self):
        super().setUp()
        self.session = self.client.session("lab")
        self.addCleanup(self.session.delete)
        self.field("Session").select_option("lab")
        self.title, self.remark = self.page.locator("#outcome-title"), self.page.locator("#outcome-note")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def points(self, name):
        path = self.result(f"{name} so far").locator("path").first.get_attribute("d")
        return [tuple(map(float, point.split())) for point in path[1:].split("L")]

    def expect_a_falling_loss(self):
        line = self.result("loss so far").locator("path").first
        expect(line).to_have_attribute("d", re.compile("L.*L"))
        expect(line).not_to_have_attribute("d", line.get_attribute("d"))
        points = self.points("loss")
        self.assertLess(points[0][1], points[-1][1])

    def test_a_stream_is_plotted_against_its_counter(self):
        self.run_program(
            "for step in [10, 20, 50]:\n    loss = 100 / step\n    progress = step / 100\n"
            "    v = astype([step, 2 ** 62 + 1], 'int64')\n    yield step, loss, progress, v\ny = loss"
        )
        self.assertEqual(self.points("loss"), [(0, 0), (250, 625), (1000, 1000)])
        expect(self.result("loss so far").locator(".across span")).to_have_text(["10", "step", "50"])
        expect(self.page.get_by_role("article")).to_have_count(3)
        self.assertEqual(
            self.page.get_by_role("progressbar", name="Progress").evaluate("bar => bar.value"), 0.5
        )
        self.assertEqual(self.cells("v"), ["50", str(2**62 + 1)])
        expect(self.result("y")).to_contain_text("2")

    def test_a_long_stream_stays_small_on_the_page(self):
        self.run_program("for i in range(20100):\n    yield i")
        self.assertLess(len(self.points("i")), 2001)
        expect(self.result("i so far").locator(".across span")).to_have_text(["0", "20,099"])

    def test_an_error_keeps_what_came_before_and_text_stays_text(self):
        self.run_program(f"x = nan\nyield x\nx = 3.5\nyield x\nassert x < 0, '{MARKUP}'")
        expect(self.page.get_by_role("alert")).to_contain_text(MARKUP)
        expect(self.remark).to_contain_text("invalid_argument at line 5")
        expect(self.result("x so far")).to_contain_text("left out: 1")
        expect(self.page.locator("main img")).to_have_count(0)

    def test_a_stream_is_live_until_it_is_stopped(self):
        self.field("Store").fill("loss")
        self.field("Inputs").fill("")
        self.field("Program").fill(FALLING)
        self.page.keyboard.press("Control+Enter")
        self.expect_a_falling_loss()
        self.button("Stop").click()
        expect(self.title).to_have_text("Stopped")
        self.session.run("y = 1", store="y")  # it waits for the stream's turn to end
        self.assertEqual(list(self.session.tensors()), ["y"])

    def test_a_job_is_started_found_again_and_deleted(self):
        self.field("Inputs").fill("")
        self.field("Program").fill(FALLING)
        self.button("Start job").click()
        expect(self.remark).to_have_text("running in lab")
        self.page.reload()
        self.page.locator("summary", has_text="lab").click()
        self.button("job-1 job, running").click()
        self.expect_a_falling_loss()
        self.button("Delete job").click()
        expect(self.remark).to_have_text("deleted")
        expect(self.page.get_by_role("list", name="Jobs").get_by_role("button")).to_have_count(0)
        self.assertEqual(self.session.jobs(), [])

    def test_jobs_from_elsewhere_appear_with_their_results_and_errors(self):
        self.page.locator("summary", has_text="lab").click()
        expect(self.page.get_by_text("It holds no tensors.")).to_be_visible()
        self.session.start_job("job-1", f"assert 1 < 0, '{MARKUP}'\ny = 1")
        self.button("job-1 job, failed").click()
        expect(self.page.get_by_role("alert")).to_contain_text(MARKUP)
        expect(self.page.locator("main img")).to_have_count(0)
        self.button("Search").click()
        expect(self.title).to_have_text("Result")
        self.button("Start job").click()
        expect(self.button("job-2 job, done")).to_be_visible()
        expect(self.title).to_have_text("Job job-2")
        self.assertEqual(self.cells("row"), ["2", "1"])

        self.field("Session").select_option("")
        self.button("Start job").click()
        expect(self.page.get_by_role("alert")).to_contain_text("choose one")


class Importing(BrowserTest):
    def drop(self, files):
        expect(self.page.locator("#status")).to_have_text("Live")
        self.addCleanup(self.client.session("models").delete)
        gather = """files => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of files) transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }"""
        transfer = self.page.evaluate_handle(gather, [[name, list(data)] for name, data in files.items()])
        self.page.dispatch_event("body", "drop", {"dataTransfer": transfer})

    def test_a_dropped_model_is_ready_to_run(self):
        weight = np.float32([1, 2, 3])
        self.drop({"w.data": weight.tobytes(), "my net.onnx": adder(external("w", weight, "w.data"))})
        expect(self.page.locator("#outcome-note")).to_have_text("my_net in models")
        self.page.locator("#run").click()
        self.assertEqual([float(cell) for cell in self.cells("y")], [2, 3, 4])
        self.assertNotIn("w.data", self.client.session("models").tensors())

    def test_a_tensor_of_a_files_name_is_spared(self):
        session, weight = self.client.session("models"), np.float32([1])
        session.put("w.data", weight)
        self.drop({"w.data": weight.tobytes(), "m.onnx": adder(external("w", weight, "w.data"))})
        expect(self.page.get_by_role("alert")).to_contain_text("already has")
        self.assertIn("w.data", session.tensors())

    def test_a_broken_model_is_refused_in_the_daemons_words(self):
        self.drop({"m.onnx": adder(tensor("w", np.float32([1])))[:20]})
        expect(self.page.get_by_role("alert")).to_contain_text("cut short")


class Watching(BrowserTest):
    def test_sessions_and_their_tensors(self):
        session = self.enterContext(self.client.session("shop"))
        self.addCleanup(session.delete)
        session.put("user/7:w", np.array([[1, 2]], np.int16))
        row = self.page.locator("details", has_text="shop")
        row.locator("summary").press("Enter")
        row.get_by_role("button", name="user/7:w int16 [1, 2]").press("Enter")
        self.assertEqual(self.cells("user/7:w"), ["1", "2"])

        self.field("Session").select_option("shop")
        self.run_program("big = zeros([3, 1024, 256]) + w[0, 0]", '{"w": "user/7:w"}', store="big")
        expect(row.get_by_role("button", name="big float32 [3, 1024, 256]")).to_be_visible()
        expect(row.locator("summary")).to_contain_text("2 tensors · 3 MiB")
        expect(self.page.locator("#memory-used")).to_have_text("3 MiB")
        expect(self.page.locator("#device-name")).to_have_text(self.client.info()["device"]["name"])

    def test_a_session_shows_its_base_and_runs_on_it(self):
        model = self.client.session("llm")
        self.addCleanup(model.delete)
        model.put("w", np.array([[1, 2]], np.int16))
        self.addCleanup(self.client.session("llm:alice", base=model).delete)
        expect(self.page.locator("summary", has_text="llm:alice")).to_contain_text("0 B · base llm")
        self.field("Session").select_option("llm:alice")
        self.run_program("y = w * 2")
        self.assertEqual(self.cells("y"), ["2", "4"])

    def test_watching_a_session_lets_it_expire(self):
        session = self.client.session("brief")
        self.page.locator("summary", has_text="brief").click()
        expect(self.page.get_by_text("It holds no tensors.")).to_be_visible()
        self.field("Session").select_option("brief")
        self.client.session(session.name, ttl_seconds=2)
        expect(self.page.locator("summary")).to_have_count(0)
        self.run_program("1")
        expect(self.page.get_by_role("alert")).to_contain_text("brief")

    def test_many_sessions_are_reached_by_a_filter(self):
        for i in range(60):
            self.addCleanup(self.client.session(f"s{i}").delete)
        expect(self.page.locator("#session-note")).to_have_text("Filter to reach 10 more.")
        self.page.get_by_label("Filter sessions").fill("S59")
        expect(self.page.locator("summary code")).to_have_text(["s59"])

    def test_the_rate_counts_work_and_not_polling(self):
        rate, batch = self.page.locator("#rate"), self.page.locator("#batch")
        expect(rate).to_have_text("0")
        expect(batch).to_have_text("–")  # noqa: RUF001
        for _ in range(20):
            self.client.run("1")
        self.page.wait_for_function("() => rate.textContent > 0 && batch.textContent === '1'")
        expect(rate).to_have_text("0")

    def test_it_fits_a_phone_in_the_dark(self):
        background = "getComputedStyle(document.body).backgroundColor"
        light = self.page.evaluate(background)
        self.page.emulate_media(color_scheme="dark")
        self.assertNotEqual(self.page.evaluate(background), light)
        self.page.set_viewport_size({"width": 360, "height": 740})
        self.addCleanup(self.client.session("n" * 128).delete)
        self.addCleanup(self.client.session("m" * 128, base="n" * 128).delete)
        expect(self.page.locator("summary")).to_have_count(2)
        self.run_program(
            "a = random_normal([4, 8], seed=1); b = a[0, :, None] * arange(30.0); c = b[:2]", "", "a b c"
        )
        expect(self.page.get_by_role("article")).to_have_count(3)
        self.assertEqual(self.page.evaluate("document.documentElement.scrollWidth"), 360)


class Outage(BrowserTest):
    def test_it_says_when_the_daemon_is_gone_and_finds_it_again(self):
        def start(address):
            command = [self.executable, "--device", "cpu", "--listen", address]
            daemon = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            self.addCleanup(harness.stop, daemon)
            return daemon, daemon.stdout.readline().split()[-1]

        self.page.goto("about:blank")
        self.requested.clear()
        daemon, self.url = start("127.0.0.1:0")
        self.page.goto(self.url)
        expect(self.page.locator("#status")).to_have_text("Live")
        harness.stop(daemon)
        expect(self.page.locator("#trouble")).to_contain_text("The daemon does not answer")
        self.run_program("1 + 1")
        expect(self.page.locator("#outcome-note")).to_have_text("unreachable")
        start(self.url.removeprefix("http://"))
        expect(self.page.locator("#status")).to_have_text("Live")
        expect(self.page.locator("#trouble")).to_be_hidden()


class Keys(BrowserTest):
    key = "open-'sesame$"

    @classmethod
    def setUpClass(cls):
        keys = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "keys")
        keys.write_text(f"team:{cls.key}\n")
        cls.flags = ("--keys-file", keys)
        super().setUpClass()

    def type_key(self, key):
        expect(self.page.get_by_label("Key", exact=True)).to_be_focused()
        self.page.keyboard.insert_text(key)
        self.page.keyboard.press("Enter")

    def test_a_wrong_key_is_asked_for_again(self):
        expect(self.page.locator("#status")).to_have_text("Needs a key")
        expect(self.page.get_by_role("alert")).to_have_count(0)
        self.type_key("not-the-key")
        expect(self.page.get_by_role("alert")).to_have_text("The daemon does not know that key.")
        expect(self.page.locator("main")).to_be_hidden()

    def test_a_key_is_kept_for_the_tab_and_never_shown(self):
        self.type_key(f" {self.key} ")
        expect(self.field("Program")).to_be_focused()
        self.page.reload()
        self.run_program("arange(3)")
        command = self.copied_command()
        reply = json.loads(self.output_of("env", f"TENSORD_KEY={self.key}", "sh", "-c", command))
        self.assertEqual(self.cells(), [str(value) for value in reply["result"]["data"]])
        self.assertNotIn("sesame", command + self.page.content() + "".join(self.requested))
        self.page.get_by_role("button", name="Forget key").click()
        expect(self.page.get_by_label("Key", exact=True)).to_be_focused()
        self.assertEqual(self.page.evaluate("sessionStorage.length + localStorage.length"), 0)


if __name__ == "__main__":
    harness.main()
