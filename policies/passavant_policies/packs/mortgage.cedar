// Each partner in a mortgage sees what its job needs. Label agents "underwriter", "valuer" or "credit-bureau".

@id("mortgage-underwriter-sees-finances")
permit (principal, action == Action::"disclose", resource)
when { resource.labels.contains("underwriter") && context.class == "FINANCIAL" };

// Its answer can then name the applicant, without its knowing who that is.
@id("mortgage-underwriter-gets-tokens")
permit (principal, action == Action::"tokenize", resource)
when { resource.labels.contains("underwriter") && context.class == "PERSON" };

@id("mortgage-valuer-sees-address")
permit (principal, action == Action::"disclose", resource)
when { resource.labels.contains("valuer") && context.class == "ADDRESS" };

@id("mortgage-bureau-sees-identity")
permit (principal, action == Action::"disclose", resource)
when {
    resource.labels.contains("credit-bureau") && resource.signed &&
    ["PERSON", "DATE_OF_BIRTH", "ADDRESS", "NATIONAL_ID"].contains(context.class)
};

@id("mortgage-accounts-masked")
permit (principal, action == Action::"mask", resource)
when { ["IBAN", "BANK_ACCOUNT"].contains(context.class) };

@id("mortgage-no-health")
forbid (principal, action in Action::"cross", resource)
when { resource.zone == "remote" && context.class == "HEALTH" };
