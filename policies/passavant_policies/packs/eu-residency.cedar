// Personal data refuses a call to a remote agent without an EEA label, such as "country=FR".

@id("eu-residency")
forbid (principal, action in Action::"cross", resource)
when { resource.zone == "remote" }
unless {
    resource.labels.containsAny([
        "country=AT", "country=BE", "country=BG", "country=CY", "country=CZ", "country=DE", "country=DK",
        "country=EE", "country=ES", "country=FI", "country=FR", "country=GR", "country=HR", "country=HU",
        "country=IE", "country=IT", "country=LT", "country=LU", "country=LV", "country=MT", "country=NL",
        "country=PL", "country=PT", "country=RO", "country=SE", "country=SI", "country=SK",
        // In the European Economic Area, though not in the Union.
        "country=IS", "country=LI", "country=NO"
    ])
};
