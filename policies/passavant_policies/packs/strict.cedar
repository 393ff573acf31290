// Any personal data refuses a call to the remote zone.
// Only the lower rungs are forbidden, so a permit to disclose, or an exception, still opens one class.

@id("strict-no-stand-ins")
forbid (principal, action in [Action::"tokenize", Action::"mask", Action::"redact"], resource)
when { resource.zone == "remote" };
