def features(event, recent):
    """The context that `cll` uses, from a usage record and the user's last two items."""
    local = event["timestamp"] + 60 * event.get("tz_offset_minutes", 0)
    hour = int(local // 3600 % 24)
    values = {"quarter": hour // 6, "hour": hour, "day": int(local // 86_400 % 7)}
    values |= {name: event[name] for name in ("wifi", "cell") if name in event}
    if "latitude" in event:
        values["gps"] = f"{event['latitude'] // 0.01},{event['longitude'] // 0.01}"
    values |= dict(zip(("last", "second"), recent, strict=False))
    return {f"{name}={value}": 1 for name, value in values.items()}
