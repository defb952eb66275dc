package document

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"pintail/shared/cdc"
)

// columnValue returns a top-level field's value in the column type that holds it exactly, or else as JSON.
func columnValue(e element) (cdc.Value, error) {
	switch e.kind {
	case bson.TypeString, bson.TypeSymbol:
		if !utf8.ValidString(e.text()) {
			return cdc.Value{}, errNotUTF8
		}
		return cdc.Varchar.Of(e.text()), nil
	case bson.TypeObjectID:
		return cdc.Varchar.Of(hex.EncodeToString([]byte(e.data))), nil
	case bson.TypeInt32:
		return cdc.Integer.Of(strconv.FormatInt(e.integer(), 10)), nil
	case bson.TypeInt64:
		return cdc.IntegerType(e.integer()).Of(strconv.FormatInt(e.integer(), 10)), nil
	case bson.TypeDouble:
		return cdc.DoubleValue(math.Float64frombits(uint64At(e.data))), nil
	case bson.TypeDecimal128:
		return decimalValue(e.decimal())
	case bson.TypeBoolean:
		return cdc.BoolValue(e.data[0] != 0), nil
	case bson.TypeNull, bson.TypeUndefined:
		return cdc.Value{}, nil
	case bson.TypeDateTime:
		if v, err := cdc.InstantValue(cdc.TimestampTZ, time.UnixMilli(e.integer())); err == nil {
			return v, nil
		}
	case bson.TypeBinary:
		switch subtype, b := e.binary(); {
		case subtype == bson.TypeBinaryGeneric, subtype == bson.TypeBinaryBinaryOld:
			return cdc.Blob.Of(b), nil
		case subtype == bson.TypeBinaryUUID && len(b) == 16:
			return cdc.UUID.Of(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])), nil
		}
	default:
	}
	return jsonValue(e)
}

// decimalValue returns the narrowest DECIMAL that holds d with its scale, or d's text where there is none.
func decimalValue(d bson.Decimal128) (cdc.Value, error) {
	coefficient, exponent, err := d.BigInt()
	if err == nil && max(exponent, -exponent) <= cdc.MaxPrecision {
		if v := cdc.NarrowestDecimal(cdc.DecimalText(coefficient.String(), -exponent)); v.Type.Is(cdc.Decimal) {
			return v, nil
		}
	}
	return cdc.Varchar.Of(d.String()), nil
}
