"""The registry as keeper of records: evidence, the ledger of disclosures, erasure, the archive, bundles."""
