"""The reference: each group of operations as an OpenAPI document of its own."""
