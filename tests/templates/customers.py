"""Prompts as an application renders them for invented customers."""

import random

RULES = "You are the assistant of Acme Bank.\n1. Be brief.\n2. Keep replies under 80 words.\n"
FIRST = ["Maya", "Tom", "Chen", "Priya", "Ines", "Sara", "Leo", "Ada"]
LAST = ["Okafor", "Reyes", "Wu", "Nair", "Costa", "Lind", "Marsh", "Byrne", "O'Neil"]
PROSE = "the a of to and parcel refund ship days late box item price card was not can will may"


def request_values(number):
    chance = random.Random(number)

    def prose(length, chance=chance):
        return " ".join(chance.choices(PROSE.split(), k=length)).capitalize() + "."

    first, last = FIRST[number % 8], LAST[number % 9]
    articles = [prose(25, random.Random(-n)) for n in range(1, 6)]
    return {
        "name": f"{first} {last}",
        "maya": f"Maya {last}",
        "email": f"{first}{number}@example.com".lower(),
        "date": f"Monday, January {number % 28 + 1}, 2027",
        "phone": f"+1 555 01{number:02}",
        "plan": ["free", "pro"][number % 2],
        "amount": f"{chance.random() * 2000:,.2f}",
        "language": ["English", "German"][number % 2],
        "context": "\n".join(prose(30) for _ in range(chance.randint(1, 4))),
        "articles": "\n\n".join(chance.sample(articles, 3)),
        "numbered": "\n".join(f"[{n}] {prose(14)}" for n in (1, 2, 3)),
        "xml": "\n".join(f'<doc id="{chance.random()}">\n{prose(20)}\n</doc>' for _ in range(3)),
        "notes": prose(9) * (number % 2),
        "id": 1000 + number,
    }


def rendered(template, count=12, start=0):
    return [template.format(**request_values(n)) for n in range(start, start + count)]


TEMPLATE = RULES + "Customer: {name} <{email}>\nHelp them at the café."


def names_in(text):
    return [name for name in [*FIRST, *LAST, "example.com"] if name in text]
