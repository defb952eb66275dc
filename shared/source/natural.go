package source

import (
	"strings"

	"pintail/shared/cdc/value"
)

// A column's natural type is the one that it gets from a connector with schemas.

var postgresKinds = map[string]value.Kind{
	"bool": value.Boolean, "int2": value.SmallInt, "int4": value.Integer, "int8": value.BigInt, "oid": value.BigInt,
	"float4": value.Float, "float8": value.Double, "uuid": value.UUID, "bytea": value.Blob,
	"json": value.JSON, "jsonb": value.JSON, "hstore": value.JSON, "bit": value.Bit, "varbit": value.Bit,
	"date": value.Date, "timestamp": value.Timestamp, "timestamptz": value.TimestampTZ, "time": value.Time, "timetz": value.TimeTZ,
	"interval": value.Interval, "geometry": value.Geometry, "geography": value.Geometry,
}

func postgresNatural(base string, modifier int) value.Type {
	const header, scaleBits = 4, 11
	switch kind, listed := postgresKinds[base]; {
	case base == "numeric" && modifier < 0:
		return value.Numeric
	case base == "numeric":
		packed := int32(modifier - header)
		return value.DecimalType(int(packed>>16), int(packed<<(32-scaleBits)>>(32-scaleBits)))
	case base == "money":
		return value.DecimalType(value.MaxPrecision, 2)
	case kind == value.Bit && modifier == 1:
		return value.Boolean.Type()
	case listed:
		return kind.Type()
	}
	return value.Varchar.Type()
}

// postgresList returns the type of an array. Plain numerics are text in one, since a list's elements cannot widen.
func postgresList(element value.Type) value.Type {
	if element.Varying() {
		element = value.Varchar.Type()
	}
	return element.List()
}

var mySQLKinds = map[string]value.Kind{
	"tinyint": value.TinyInt, "tinyint unsigned": value.SmallInt, "smallint": value.SmallInt, "smallint unsigned": value.Integer,
	"mediumint": value.Integer, "int": value.Integer, "int unsigned": value.BigInt, "bigint": value.BigInt, "year": value.Integer,
	"float": value.Float, "double": value.Double, "bit": value.Bit, "json": value.JSON, "uuid": value.UUID,
	"date": value.Date, "datetime": value.Timestamp, "timestamp": value.TimestampTZ, "time": value.Interval,
}

func mySQLNatural(c Column, declared string, precision, scale int) value.Type {
	unsigned := strings.Contains(declared, " unsigned")
	if kind, listed := mySQLKinds[c.TypeName+" unsigned"]; listed && unsigned {
		return kind.Type()
	}
	switch kind, listed := mySQLKinds[c.TypeName]; {
	case c.TypeName == "decimal", c.TypeName == "bigint" && unsigned:
		return value.DecimalType(precision, scale)
	case c.TypeName == "set":
		return value.Varchar.Type().List()
	case kind == value.Bit && precision == 1:
		return value.Boolean.Type()
	case listed:
		return kind.Type()
	case c.structured:
		return value.Geometry.Type()
	case c.searchable == value.Blob:
		return value.Blob.Type()
	}
	return value.Varchar.Type()
}

// Typed returns a null of the type that a record would give the column. ok is false for one that cannot be read,
// and unless the connector is usual, with schemas and the usual modes, for one whose type depends on those.
func (c Column) Typed(usual bool) (null value.Field, ok bool) {
	return value.Field{Name: c.Name, Value: value.Value{Type: c.natural}}, c.forms != nil && (usual || c.isPlain())
}

// isPlain reports whether every connector sends the column's values alike.
func (c Column) isPlain() bool {
	return c.natural.Is(value.Boolean) || c.natural.IsInteger() || c.natural.Is(value.Varchar) && c.searchable == value.Varchar
}
