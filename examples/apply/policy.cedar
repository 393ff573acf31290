@id("lenders-see-finances")
permit (principal, action == Action::"disclose", resource)
when { context.class == "FINANCIAL" && resource.labels.contains("lender") };
