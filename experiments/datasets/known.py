"""Public datasets that can be asked for by name."""

from typing import NamedTuple


class Download(NamedTuple):
    url: str
    md5: str = ""
    """The publisher's, where there is one."""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class Known(NamedTuple):
    licence: str
    downloads: tuple[Download, ...]


def _movielens(name: str, md5: str = "") -> tuple[str, Known]:
    licence = (
        "MovieLens, by GroupLens at the University of Minnesota. For research; commercial use "
        "needs their permission. Cite Harper and Konstan (2015). Its README has the full terms."
    )
    url = f"https://files.grouplens.org/datasets/movielens/{name}.zip"
    return name, Known(licence, (Download(url, md5),))


def _amazon(name: str, cite: str, *urls: str) -> tuple[str, Known]:
    licence = f"Amazon Reviews, by Julian McAuley's lab at UCSD. Offered for research. Cite {cite}."
    return name, Known(licence, tuple(map(Download, urls)))


def _amazon_2014(name: str, category: str) -> tuple[str, Known]:
    root = "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles"
    urls = f"{root}/reviews_{category}_5.json.gz", f"{root}/meta_{category}.json.gz"
    return _amazon(f"amazon-2014-{name}", "He and McAuley (2016)", *urls)


def _amazon_2018(name: str, category: str) -> tuple[str, Known]:
    root = "https://mcauleylab.ucsd.edu/public_datasets/data/amazon_v2"
    urls = (
        f"{root}/categoryFilesSmall/{category}_5.json.gz",
        f"{root}/metaFiles2/meta_{category}.json.gz",
    )
    return _amazon(f"amazon-2018-{name}", "Ni, Li and McAuley (2019)", *urls)


KNOWN = dict(
    [
        _movielens("ml-100k", "0e33842e24a9c977be4e0107933c0723"),
        _movielens("ml-1m", "c4d9eecfca2ab87c1945afe126590906"),
        _movielens("ml-10m", "ce571fd55effeba0271552578f2648bd"),
        _movielens("ml-20m", "cd245b17a1ae2cc31bb14903e1204af3"),
        _movielens("ml-25m", "6b51fb2759a8657d3bfcbfc42b592ada"),
        _movielens("ml-32m", "d472be332d4daa821edc399621853b57"),
        _movielens("ml-latest-small"),  # GroupLens replaces it from time to time
        _amazon_2014("beauty", "Beauty"),
        _amazon_2014("sports", "Sports_and_Outdoors"),
        _amazon_2014("toys", "Toys_and_Games"),
        _amazon_2018("magazines", "Magazine_Subscriptions"),
        _amazon_2018("office", "Office_Products"),
        _amazon_2018("video-games", "Video_Games"),
    ]
)

_INSTRUCTREC = (
    "Follow the link in the README of https://github.com/agiresearch/iAgent, and put "
    "{0}All_recagent.pkl and combined_{0}_asin_mapping.csv in one folder"
)
BY_HAND = {
    "instructrec-books": _INSTRUCTREC.format("books"),
    "instructrec-goodreads": _INSTRUCTREC.format("reads"),
    "instructrec-movietv": _INSTRUCTREC.format("movietv"),
    "instructrec-yelp": _INSTRUCTREC.format("yelp"),
    "yelp": "Accept the terms at https://www.yelp.com/dataset, and unpack its files in a folder",
}
"""What to do for the datasets that a program cannot fetch."""
