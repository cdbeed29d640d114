"""The only code that imports kitaru or knows HTTP, paging and the wire dialects."""

from pydantic import BaseModel

# Kitaru's client defines some 300 models, of which we use a handful. Building each on its first
# use, not at import, takes a quarter off the time to the first request.
BaseModel.model_config["defer_build"] = True
