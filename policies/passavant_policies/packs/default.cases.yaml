cases:
  - name: a message with nothing personal crosses as it is
    agent: partner
    message: What is today's rate for a five-year fix?
    expect: allowed

  - name: a remote agent gets placeholders
    agent: partner
    message: Write to ines.moreau@courriel.example about card 4539 1488 0343 6467.
    expect: redacted
    findings: {EMAIL: redact, CARD: redact}
    hides: [ines.moreau, "6467"]

  - name: a local agent sees everything
    agent: {name: archive, zone: local}
    message: Write to ines.moreau@courriel.example.
    expect: allowed

  - name: a secret refuses the call
    agent: partner
    message: {password: correct-Horse-7-battery}
    expect: refused
    findings: {SECRET: refuse}

  - name: a file that can't be read refuses the call
    agent: partner
    message: {parts: [{url: "https://files.example/payslip.pdf"}]}
    expect: refused
    findings: {UNINSPECTABLE: refuse}

  - name: a remote caller may not call
    caller: {name: stranger, zone: remote}
    agent: partner
    message: Hello
    expect: refused
