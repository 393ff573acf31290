"""The classes of data that policy can name, besides a team's own."""

from enum import StrEnum


class DataClass(StrEnum):
    PERSON = "PERSON"
    EMAIL = "EMAIL"
    PHONE = "PHONE"
    CARD = "CARD"
    IBAN = "IBAN"
    BANK_ACCOUNT = "BANK_ACCOUNT"
    NATIONAL_ID = "NATIONAL_ID"
    PASSPORT = "PASSPORT"
    DRIVER_LICENSE = "DRIVER_LICENSE"
    ADDRESS = "ADDRESS"
    DATE_OF_BIRTH = "DATE_OF_BIRTH"
    IP = "IP"
    SECRET = "SECRET"
    FINANCIAL = "FINANCIAL"
    HEALTH = "HEALTH"
    UNINSPECTABLE = "UNINSPECTABLE"
