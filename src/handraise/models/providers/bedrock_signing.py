"""Signs calls with AWS credentials, which botocore finds: in variables, a profile or the machine's role."""

import threading
from typing import Any

from handraise.errors import RefusedError, UnavailableError


class Signer:
    def __init__(self) -> None:
        self._session: Any = None
        self._finding = threading.Lock()

    def headers(self, url: str, body: bytes, region: str) -> dict[str, str]:
        """It blocks while credentials are found or renewed."""
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        if not region:
            raise RefusedError("a signature needs a region; set AWS_REGION")
        request = AWSRequest("POST", url, data=body)
        SigV4Auth(self._credentials(), "bedrock", region).add_auth(request)
        return dict(request.headers)

    def _credentials(self) -> Any:
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session

        try:
            with self._finding:
                self._session = self._session or Session()
                if found := self._session.get_credentials():
                    return found.get_frozen_credentials()
        except (BotoCoreError, ClientError) as error:
            raise UnavailableError(f"cannot get AWS credentials: {' '.join(str(error).split())}") from None
        raise RefusedError("bedrock needs AWS credentials, or a key in AWS_BEARER_TOKEN_BEDROCK")
