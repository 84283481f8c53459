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

CONFIG = Path(__file__).with_name("schemathesis.toml")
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

    def schemathesis(self, *flags):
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
        command = (sys.executable, "-m", "schemathesis.cli", "--config-file", CONFIG, "run", "--no-color")
        with tempfile.TemporaryDirectory() as folder:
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
                    list(body["schema"]["properties"]), [*(p["name"] for p in op["parameters"]), "batch"]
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
        self.schemathesis("--max-time", os.environ["SCHEMATHESIS_SECONDS"])


if __name__ == "__main__":
    harness.main()
