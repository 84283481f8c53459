"""Models of many families, from both exporters, give onnxruntime's answers and get good plans."""

import harness
import torch
from exporting import exported
from families import FAMILIES, Family
from importing import ImportingTest


class Families(ImportingTest):
    def check(self, family: Family, exporter: str) -> None:
        torch.manual_seed(0)
        self.assert_agrees(
            exported(family.make(), family.runs, exporter == "dynamo"), *family.runs, within=1e-4
        )
        plan = self.explained(family.runs[0])
        self.assertEqual([step["kind"] for step in plan["steps"]].count("attention"), family.attentions)
        pinning = [note for note in plan["notes"] if "planned anew" in note or "stops here" in note]
        self.assertEqual(bool(pinning), family.is_pinned, pinning)

    def test_each(self) -> None:
        for name, family in FAMILIES.items():
            for exporter in family.exporters:
                with self.subTest(name, exporter=exporter):
                    self.check(family, exporter)


if __name__ == "__main__":
    harness.main()
