"""The providers that a model's name can begin with, as in `anthropic:NAME`."""

from handraise.models.providers.anthropic import Anthropic
from handraise.models.providers.azure import Azure
from handraise.models.providers.bedrock import Bedrock
from handraise.models.providers.gemini import Gemini
from handraise.models.providers.openai import OpenAI

PROVIDERS = {provider.name: provider for provider in (OpenAI, Anthropic, Gemini, Azure, Bedrock)}
