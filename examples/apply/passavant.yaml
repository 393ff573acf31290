# passavant apply examples/apply/passavant.yaml --dry-run
# Paths are relative to this file. The addresses are made up, and applying dials none of them.
issuers:
  partner:
    domains: [partner.example]
    jwks: partner-keys.json

agents:
  underwriter:
    source: underwriter.json  # usually its base URL, so that the card is fetched and then followed
    purpose: Mortgage decisions
    owner: lending
    labels: [lender]
    credential: {kind: bearer, secret: "env:UNDERWRITER_TOKEN"}
  research:
    source: research.json
    zone: local
    allow_unsigned: Built and run by our own team
    allow_private: true

hosts:
  api.models.example:443:
    purpose: The broker's language model

policy:
  files: [policy.cedar]
