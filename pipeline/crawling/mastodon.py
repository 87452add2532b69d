"""Mastodon's hashtag timelines. Its full-text search needs an account and covers only authors who opt in."""

from urllib.parse import quote

import regex

from groundset.errors import GroundsetError
from groundset.pipeline.crawling.api import Api, ApiError
from groundset.pipeline.crawling.service import Json, Page, Service

_TOKEN = "MASTODON_ACCESS_TOKEN"
_LARGEST_PAGE = 40


class Mastodon(Service):
    default_server = "mastodon.social"
    id_field = "id"

    def __init__(self, api: Api, *, server_was_named: bool) -> None:
        super().__init__(api, server_was_named=server_was_named)
        if token := api.secret(_TOKEN):
            if not server_was_named:
                raise GroundsetError(
                    f"{_TOKEN} is set. Name its server with --server, so that no other is sent it."
                )
            api.use_token(token)

    def search(self, keyword: str, cursor: str | None, wanted: int) -> Page:
        hashtag = quote(regex.sub(r"\W", "", keyword))
        parameters = {"only_media": "true", "limit": min(wanted, _LARGEST_PAGE), "max_id": cursor}
        try:
            statuses = self._api.get(f"/api/v1/timelines/tag/{hashtag}", parameters)
        except ApiError as error:
            if error.status == 404 and error.code:  # nobody has used the hashtag
                return Page([], None)
            if error.status in (401, 403, 422):
                raise GroundsetError(f"{error} Set {_TOKEN} to a token with read:statuses.") from None
            raise
        if not isinstance(statuses, list):
            raise TypeError("expected a list of statuses")
        # A short page is not the last one: the server filters statuses after it has counted them.
        return Page(list(filter(_has_image, statuses)), statuses[-1]["id"] if statuses else None)


def _has_image(status: Json) -> bool:
    return any(media["type"] == "image" for media in status["media_attachments"])
