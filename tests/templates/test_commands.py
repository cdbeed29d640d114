from tests.templates.customers import TEMPLATE, names_in  # noqa: F401
