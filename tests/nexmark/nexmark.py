"""One small, seeded stream of Nexmark events, its queries, and checksums of their results."""

import hashlib
import json
import random
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from tables import final_table

HERE = Path(__file__).resolve().parent
CHECKSUMS = HERE / "checksums.txt"
CYCLES = 200  # Each is a person, three auctions and 46 bids.
FIRST_ID = 1000
HOT_SPAN = 100
STEP = timedelta(milliseconds=20)
START = datetime.fromisoformat("2025-12-31 23:58:30")  # So the stream spans two days.
SINK = "'connector' = 'filesystem', 'path' = '${OUT}', 'format' = 'debezium-json'"

Event = dict[str, Any]


class Generator:
    """No two events have the same time, or the same price, so no ranking has ties."""

    def __init__(self) -> None:
        self.random = random.Random(1).random  # The one method whose sequence Python keeps.
        self.prices: set[int] = set()
        self.people = self.auctions = 0
        self.now = START

    def below(self, bound: int) -> int:
        return int(self.random() * bound)

    def pick(self, words: str) -> str:
        return words.split()[self.below(len(words.split()))]

    def letters(self, most: int) -> str:
        return "".join(chr(ord("a") + self.below(26)) for _ in range(1 + self.below(most)))

    def price(self) -> int:
        price: int = (100 + self.below(900)) * 10 ** self.below(6)
        while price in self.prices:
            price += 1
        self.prices.add(price)
        return price

    def some_id(self, made: int, hot_share: float, hot_offset: int = 0) -> int:
        if self.random() < hot_share:
            return FIRST_ID + (made - 1) // HOT_SPAN * HOT_SPAN + hot_offset
        recent = min(made, HOT_SPAN)
        return FIRST_ID + made - recent + self.below(recent + 10)

    def person(self) -> Event:
        self.people += 1
        return {
            "id": FIRST_ID + self.people - 1,
            "name": f"{self.letters(7)} {self.letters(9)}".title(),
            "emailAddress": f"{self.letters(7)}@example.com",
            "creditCard": " ".join(f"{self.below(10000):04}" for _ in range(4)),
            "city": self.pick("Phoenix Boise Portland Bend Seattle Kent Cheyenne Fresno"),
            "state": self.pick("AZ CA ID OR WA WY"),
        }

    def auction(self) -> Event:
        self.auctions += 1
        initial = self.price()
        return {
            "id": FIRST_ID + self.auctions - 1,
            "itemName": self.letters(19),
            "description": self.letters(99),
            "initialBid": initial,
            "reserve": initial + self.price(),
            "expires": timestamp(self.now + STEP * (1 + self.below(3334))),
            "seller": self.some_id(self.people, 0.75),
            "category": 10 + self.below(5),
        }

    def bid(self) -> Event:
        number = self.below(300)
        named = self.random() < 0.5
        folders = "/".join(self.letters(5) for _ in range(3))
        parameter = "" if named or number % 10 == 0 else f"&channel_id={number * 7919}"
        return {
            "auction": self.some_id(self.auctions, 0.5),
            "bidder": self.some_id(self.people, 0.75, hot_offset=1),
            "price": self.price(),
            "channel": self.pick("Google Facebook Baidu Apple") if named else f"channel-{number}",
            "url": f"https://www.example.com/{folders}/item.htm?query=1{parameter}",
        }

    def events(self) -> Iterator[Event]:
        makers = (self.person, self.auction, self.bid)
        for kind in ([0] + [1] * 3 + [2] * 46) * CYCLES:
            self.now += STEP
            body = {**makers[kind](), "dateTime": timestamp(self.now), "extra": self.letters(40)}
            yield {"event_type": kind, makers[kind].__name__: body}


def timestamp(time: datetime) -> str:
    return time.isoformat(" ", "milliseconds")


def write_input(folder: Path) -> list[Event]:
    events = list(Generator().events())
    (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    (folder / "side_input.csv").write_text("".join(f"{i},v{i * 31 % 997}\n" for i in range(10000)))
    return events


def script(query: Path, input_folder: Path, out: Path) -> str:
    text = (HERE / "tables.sql").read_text() + query.read_text().replace("${SINK}", SINK)
    return text.replace("${INPUT}", str(input_folder)).replace("${OUT}", str(out))


def result(out: Path, sql: str) -> Counter[str]:
    """The final table. For partitioned files: each line after its folder, and each marker."""
    if "PARTITIONED BY" not in sql:
        return final_table(out, SINK)
    rows = Counter(str(path.relative_to(out)) for path in out.rglob("_SUCCESS"))
    for path in out.glob("*/*/[!._]*"):
        folder = path.parent.relative_to(out)
        rows.update(f"{folder}: {line}" for line in path.read_text().splitlines())
    return rows


def checksum(rows: Counter[str]) -> str:
    digest = hashlib.sha256("\n".join(sorted(rows.elements())).encode()).hexdigest()
    return f"{rows.total()} {digest[:32]}"


def recorded() -> dict[str, str]:
    return dict(line.split(" ", 1) for line in CHECKSUMS.read_text().splitlines())
