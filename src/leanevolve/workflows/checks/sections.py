"""Every section of the settings, with the model that its own package declares for it."""

from pydantic import BaseModel

from leanevolve.campaign.settings import CampaignSettings
from leanevolve.cluster.settings import ClusterSettings
from leanevolve.core.errors import UsageError
from leanevolve.core.settings import Storage, raw_section
from leanevolve.core.validation import validate
from leanevolve.ledger.settings import LedgerSettings
from leanevolve.llm.prompts import PromptSettings
from leanevolve.llm.settings import Caps, ModelSection, Profiles, Roles
from leanevolve.search.settings import StrategySettings
from leanevolve.workers.pool import KernelSettings
from leanevolve.workflows.checks.release import AuditSettings

MODELS: dict[str, type[BaseModel]] = {
    "audit": AuditSettings,
    "budget": Caps,
    "campaign": CampaignSettings,
    "cluster": ClusterSettings,
    "kernel": KernelSettings,
    "ledger": LedgerSettings,
    "model": ModelSection,
    "profiles": Profiles,
    "prompts": PromptSettings,
    "roles": Roles,
    "storage": Storage,
    "strategy": StrategySettings,
}


def check_settings() -> str:
    for name, model in MODELS.items():
        validate(model, raw_section(name), f"the [{name}] settings", UsageError)
    return "every section is valid"
