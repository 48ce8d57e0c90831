"""Checks a CycloneDX and an SPDX document, each with its format's own library."""

import json
import sys

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL
from spdx_tools.spdx.parser.json.json_parser import parse_from_file
from spdx_tools.spdx.validation.document_validator import validate_full_spdx_document

cyclonedx, spdx = sys.argv[1:]
with open(cyclonedx, encoding="utf-8") as file:
    text = file.read()
faults = [fault.validation_message for fault in validate_full_spdx_document(parse_from_file(spdx))]
if fault := JsonStrictValidator(SchemaVersion.V1_6).validate_str(text):
    faults.append(str(fault))
for component in json.loads(text).get("components", []):
    PackageURL.from_string(component["purl"])
sys.exit("\n".join(faults) or None)
