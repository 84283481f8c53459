"""/openapi.json is valid, and the daemon keeps to it. SCHEMATHESIS_SECONDS=N fuzzes for that long as well."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
import urllib.request
from pathlib import Path

import harness
import jsonschema
import openapi_spec_validator

# The checks that are off ask for more than a schema can say: a request may fit it and still have shapes that
# do not match, and the daemon takes looser forms too. A 507 is the memory limit, and no fault.
CHECKS = """
warnings = false
continue-on-failure = true
suppress-health-check = ["too_slow"]
generation.database = "none"
[checks]
positive_data_acceptance.enabled = false
negative_data_rejection.enabled = false
not_a_server_error.expected-statuses = ["2xx", "4xx", "507"]
"""
# Left to itself, schemathesis deletes the sessions that it finds, and most requests then end at a 404.
FIXED_NAMES = """
[[operations]]
include-name-regex = "^(GET|POST) /v1/sessions/.+/"
parameters = { session = "kept", program = "scale" }
[[operations]]
include-name-regex = " /v2/models/"
parameters = { model = "kept.scale" }
[[operations]]
include-name-regex = "^(PUT|DELETE) /v1/sessions/.+/"
parameters = { session = "changed" }
[[operations]]
include-name-regex = "^(PUT|DELETE) /v1/sessions/[^/]+$"
parameters = { session = "spare" }
"""
AN_OPS_OWN_PATH = "^/v1/ops/[a-z]"


class OpenApi(harness.DaemonTest):
    flags = ("--memory-limit", "256MiB")

    def setUp(self):
        self.document = self.fetch("/openapi.json")

    def example_for(self, path):
        return self.document["paths"][path]["put"]["requestBody"]["content"]["application/json"]["example"]

    def check_fits(self, value, media):
        schema = {**media["schema"], "components": self.document["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    def schemathesis(self, *flags, config=CHECKS + FIXED_NAMES):
        for session in ("kept", "changed"):
            for path, body in {
                "": {},
                "/tensors/w": self.example_for("/v1/sessions/{session}/tensors/{tensor}"),
                "/programs/scale": self.example_for("/v1/sessions/{session}/programs/{program}"),
            }.items():
                url = f"{self.url}/v1/sessions/{session}{path}"
                urllib.request.urlopen(
                    urllib.request.Request(url, json.dumps(body).encode(), method="PUT")
                ).close()
        command = (sys.executable, "-m", "schemathesis.cli", "run", "--no-color")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "schemathesis.toml").write_text(config)
            done = subprocess.run(
                [*command, f"{self.url}/openapi.json", *flags],
                capture_output=True,
                text=True,
                cwd=folder,
                check=False,
            )
        print(done.stdout, done.stderr)
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stdout, r"\d{3,} generated")

    def test_it_is_valid(self):
        openapi_spec_validator.OpenAPIV31SpecValidator(self.document).validate()
        self.assertEqual(self.document["info"]["version"], self.fetch("/v1/info")["version"])

    def test_each_op_has_a_path_whose_example_runs(self):
        ops = self.fetch("/v1/ops")["ops"]
        self.assertTrue(ops)
        for op in ops:
            with self.subTest(op["name"]):
                path = f"/v1/ops/{op['name']}"
                call = self.document["paths"][path]["post"]
                body = call["requestBody"]["content"]["application/json"]
                self.assertEqual(
                    list(body["schema"]["properties"]),
                    [*(p["name"] for p in op["parameters"]), "batch", "default_float"],
                )
                self.check_fits(body["example"], body)
                self.check_fits(
                    self.fetch(path, body["example"]), call["responses"]["200"]["content"]["application/json"]
                )

    def test_schemathesis_on_the_fixed_routes(self):
        self.schemathesis(
            "--seed=1",
            "--max-examples=6",
            "--phases=examples,coverage,fuzzing",
            "--exclude-path-regex",
            AN_OPS_OWN_PATH,
        )

    def test_schemathesis_on_the_ops(self):
        self.schemathesis(
            "--seed=1",
            "--max-examples=3",
            "--phases=fuzzing",
            "--mode=positive",
            "--include-path-regex",
            AN_OPS_OWN_PATH,
            "--exclude-method=GET",
        )

    @unittest.skipUnless("SCHEMATHESIS_SECONDS" in os.environ, "SCHEMATHESIS_SECONDS is not set")
    def test_schemathesis_for_longer(self):
        each = ("--max-time", str(int(os.environ["SCHEMATHESIS_SECONDS"]) // 3))
        self.schemathesis(*each, "--phases=coverage,fuzzing", "--include-path-regex", AN_OPS_OWN_PATH)
        self.schemathesis(*each, "--phases=fuzzing", "--exclude-path-regex", AN_OPS_OWN_PATH)
        self.schemathesis(
            *each, "--phases=fuzzing,stateful", "--exclude-path-regex", AN_OPS_OWN_PATH, config=CHECKS
        )


if __name__ == "__main__":
    harness.main()
