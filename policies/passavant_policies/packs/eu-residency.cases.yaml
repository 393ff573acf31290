cases:
  - name: for an agent in France the other rules decide
    agent: {name: helpdesk, labels: [country=FR]}
    message: &contact Write to ines.moreau@courriel.example.
    expect: redacted

  - name: for one in the United States the call is refused
    agent: {name: helpdesk, labels: [country=US]}
    message: *contact
    expect: refused

  - name: and for one whose country is not stated
    agent: helpdesk
    message: *contact
    expect: refused

  - name: a message with nothing personal crosses anywhere
    agent: {name: helpdesk, labels: [country=US]}
    message: What are your opening hours?
    expect: allowed
