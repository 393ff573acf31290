cases:
  - name: an e-mail address refuses the call
    agent: partner
    message: Write to ines.moreau@courriel.example.
    expect: refused
    findings: {EMAIL: refuse}

  - name: a message with nothing personal still crosses
    agent: partner
    message: What is today's rate for a five-year fix?
    expect: allowed

  - name: the local zone is untouched
    agent: {name: archive, zone: local}
    message: Write to ines.moreau@courriel.example.
    expect: allowed
