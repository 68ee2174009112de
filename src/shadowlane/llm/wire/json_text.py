"""Whether a model wrote JSON as text."""

from shadowlane.plain import may_be_json as may_be_json
