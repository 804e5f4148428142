"""Validates the sample responses on stdin against the OpenAPI file that the argument names."""
import json
import jsonschema
import sys
import yaml

api = yaml.safe_load(open(sys.argv[1]))
samples = json.load(sys.stdin)
for name, values in samples.items():
    for value in values:
        jsonschema.validate(value, {"$ref": "#/components/schemas/" + name, **api})
for tool in samples["Tool"]:
    name = tool["name"].title() if tool["built_in"] else "Declared"
    stated, served = api["components"]["schemas"][name + "Input"], tool["input_schema"]
    assert stated["properties"].keys() == served["properties"].keys(), name
    assert stated.get("required", []) == served["required"], name
    print(tool["name"], end=" ")
