"""E-mail, alone or in an mbox. Headers and parts that did not change keep their spelling."""

from passavant_policies.files.mail.message import read_mail

__all__ = ["read_mail"]
