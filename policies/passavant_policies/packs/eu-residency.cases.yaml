cases:
  - name: a permit holds for an agent in France
    agent: {name: helpdesk, labels: [support, country=FR]}
    message: &contact Write to ines.moreau@courriel.example.
    expect: allowed

  - name: and not for one in the United States
    agent: {name: helpdesk, labels: [support, country=US]}
    message: *contact
    expect: redacted
    hides: ines.moreau

  - name: nor for one whose country is not stated
    agent: {name: helpdesk, labels: [support]}
    message: *contact
    expect: redacted
    findings: {EMAIL: redact}
