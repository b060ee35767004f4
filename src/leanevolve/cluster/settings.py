"""The `[cluster]` settings."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from leanevolve.core.validation import Strict


class ClusterSettings(Strict):
    tls_ca_file: Path | None = None
    """The certificate authority that the scheduler's certificate must come from."""
    tls_cert: Path | None = None
    """This machine's certificate."""
    tls_key: Path | None = None
    """Its private key, unless that is in the certificate's file."""
    connect_seconds: Annotated[float, Field(gt=0, le=3600)] = 10
    """How long the scheduler may take to answer."""
    wait_seconds: Annotated[float, Field(gt=0)] = 3600
    """How long a run waits while the cluster has no worker at all."""
    refused_seconds: Annotated[float, Field(ge=0)] = 10
    """How long it waits while the cluster has only workers that were refused."""

    @model_validator(mode="after")
    def _whole_tls(self) -> Self:
        if any((self.tls_ca_file, self.tls_cert, self.tls_key)) and not (
            self.tls_ca_file and self.tls_cert
        ):
            raise ValueError("TLS needs both tls_ca_file and tls_cert")
        return self
