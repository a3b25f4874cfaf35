"""The keywords of JSON Schema 2020-12 that hold other schemas, by how they hold them."""

COMPOSITION = ("allOf", "anyOf", "oneOf")
ONE_SCHEMA = frozenset(
    {"items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)
LISTED_SCHEMAS = frozenset({*COMPOSITION, "prefixItems"})
NAMED_SCHEMAS = frozenset({"properties", "patternProperties", "dependentSchemas"})
