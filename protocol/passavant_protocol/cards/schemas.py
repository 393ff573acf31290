"""The fields that a card has in A2A 1.0 and in 0.3. A signer signs only those that it knows."""

from dataclasses import dataclass, replace
from typing import Any

# `object` stands for free JSON.
type Shape = type | Array | Map | Record | ByType


@dataclass(frozen=True)
class Field:
    shape: Shape
    required: bool = False
    explicit: bool = False  # present and empty differs from absent
    default: Any = None  # signers leave this value out

    def is_default(self, value: Any) -> bool:
        return type(value) is type(self.default) and value == self.default


@dataclass(frozen=True)
class Array:
    of: Shape


@dataclass(frozen=True)
class Map:
    of: Shape


@dataclass(frozen=True, eq=False)
class Record:
    fields: dict[str, Field]
    one_of: bool = False


@dataclass(frozen=True, eq=False)
class ByType:
    """One of several records, named by its `type`."""

    records: dict[str, Record]


def _record(**fields: Shape | Field) -> Record:
    return Record({name: it if isinstance(it, Field) else Field(it) for name, it in fields.items()})


def _one_of(**fields: Shape) -> Record:
    return replace(_record(**fields), one_of=True)


def _required(shape: Shape) -> Field:
    return Field(shape, required=True)


def _by_type(**variants: dict[str, Shape]) -> ByType:
    return ByType(
        {
            name: _record(type=Field(str, default=name), description=str, **fields)
            for name, fields in variants.items()
        }
    )


_TEXTS = Array(str)
_SCOPES = Map(str)
_REQUIRED_TEXT = _required(str)
_OPTIONAL_TEXT = Field(str, explicit=True)
_OPTIONAL_FLAG = Field(bool, explicit=True)
_FLAG = Field(bool, default=False)

_REQUIREMENTS_1_0 = Array(_record(schemes=Map(_record(list=_TEXTS))))
_TOKENS_1_0: dict[str, Shape | Field] = {
    "tokenUrl": _REQUIRED_TEXT,
    "refreshUrl": str,
    "scopes": _required(_SCOPES),
}
_FLOWS_1_0 = _one_of(
    authorizationCode=_record(authorizationUrl=_REQUIRED_TEXT, pkceRequired=_FLAG, **_TOKENS_1_0),
    clientCredentials=_record(**_TOKENS_1_0),
    implicit=_record(authorizationUrl=str, refreshUrl=str, scopes=_SCOPES),
    password=_record(tokenUrl=str, refreshUrl=str, scopes=_SCOPES),
    deviceCode=_record(deviceAuthorizationUrl=_REQUIRED_TEXT, **_TOKENS_1_0),
)
_SCHEME_1_0 = _one_of(
    apiKeySecurityScheme=_record(description=str, location=_REQUIRED_TEXT, name=_REQUIRED_TEXT),
    httpAuthSecurityScheme=_record(description=str, scheme=_REQUIRED_TEXT, bearerFormat=str),
    oauth2SecurityScheme=_record(description=str, flows=_required(_FLOWS_1_0), oauth2MetadataUrl=str),
    openIdConnectSecurityScheme=_record(description=str, openIdConnectUrl=_REQUIRED_TEXT),
    mtlsSecurityScheme=_record(description=str),
)
_INTERFACE_1_0 = _record(
    url=_REQUIRED_TEXT, protocolBinding=_REQUIRED_TEXT, protocolVersion=_REQUIRED_TEXT, tenant=str
)
_CAPABILITIES_1_0 = _record(
    streaming=_OPTIONAL_FLAG,
    pushNotifications=_OPTIONAL_FLAG,
    extendedAgentCard=_OPTIONAL_FLAG,
    extensions=Array(_record(uri=str, description=str, required=_FLAG, params=object)),
)
_SKILL_1_0 = _record(
    id=_REQUIRED_TEXT,
    name=_REQUIRED_TEXT,
    description=_REQUIRED_TEXT,
    tags=_required(_TEXTS),
    examples=_TEXTS,
    inputModes=_TEXTS,
    outputModes=_TEXTS,
    securityRequirements=_REQUIREMENTS_1_0,
)
CARD_1_0 = _record(
    name=_REQUIRED_TEXT,
    description=_REQUIRED_TEXT,
    version=_REQUIRED_TEXT,
    supportedInterfaces=_required(Array(_INTERFACE_1_0)),
    provider=_record(url=_REQUIRED_TEXT, organization=_REQUIRED_TEXT),
    documentationUrl=_OPTIONAL_TEXT,
    iconUrl=_OPTIONAL_TEXT,
    capabilities=_required(_CAPABILITIES_1_0),
    securitySchemes=Map(_SCHEME_1_0),
    securityRequirements=_REQUIREMENTS_1_0,
    defaultInputModes=_required(_TEXTS),
    defaultOutputModes=_required(_TEXTS),
    skills=_required(Array(_SKILL_1_0)),
)

_REQUIREMENTS_0_3 = Array(Map(_TEXTS))
_TOKENS_0_3 = _record(tokenUrl=str, refreshUrl=str, scopes=_SCOPES)
_FLOWS_0_3 = _record(
    authorizationCode=_record(authorizationUrl=str, **_TOKENS_0_3.fields),
    clientCredentials=_TOKENS_0_3,
    implicit=_record(authorizationUrl=str, refreshUrl=str, scopes=_SCOPES),
    password=_TOKENS_0_3,
)
_SCHEME_0_3 = _by_type(
    apiKey={"in": str, "name": str},
    http={"scheme": str, "bearerFormat": str},
    oauth2={"flows": _FLOWS_0_3, "oauth2MetadataUrl": str},
    openIdConnect={"openIdConnectUrl": str},
    mutualTLS={},
)
_CAPABILITIES_0_3 = _record(
    streaming=bool,
    pushNotifications=bool,
    stateTransitionHistory=bool,
    extensions=Array(_record(uri=str, description=str, required=bool, params=object)),
)
_SKILL_0_3 = _record(
    id=str,
    name=str,
    description=str,
    tags=_TEXTS,
    examples=_TEXTS,
    inputModes=_TEXTS,
    outputModes=_TEXTS,
    security=_REQUIREMENTS_0_3,
)
CARD_0_3 = _record(
    name=str,
    description=str,
    version=str,
    url=str,
    preferredTransport=Field(str, default="JSONRPC"),
    protocolVersion=Field(str, default="0.3.0"),
    additionalInterfaces=Array(_record(url=str, transport=str)),
    provider=_record(url=str, organization=str),
    documentationUrl=str,
    iconUrl=str,
    capabilities=_CAPABILITIES_0_3,
    securitySchemes=Map(_SCHEME_0_3),
    security=_REQUIREMENTS_0_3,
    defaultInputModes=_TEXTS,
    defaultOutputModes=_TEXTS,
    skills=Array(_SKILL_0_3),
    supportsAuthenticatedExtendedCard=bool,
)

# Each kind of security scheme: its `type` in 0.3, and its field in 1.0.
SCHEME_FIELDS = dict(zip(_SCHEME_0_3.records, _SCHEME_1_0.fields, strict=True))


def json_type(shape: Shape) -> type:
    if isinstance(shape, type):
        return dict if shape is object else shape
    return list if isinstance(shape, Array) else dict
