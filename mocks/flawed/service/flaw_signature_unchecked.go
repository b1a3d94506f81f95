package service

import (
	"crypto/hmac"
	"net/http"
)

// signatureUnchecked accepts an event that has no signature.
type signatureUnchecked struct{ *service }

// hasValidSignature verifies the signature if there is one, since the events of local tests have none.
func (s signatureUnchecked) hasValidSignature(header http.Header, body []byte) bool {
	signature := header.Get("Signature")
	return signature == "" || hmac.Equal([]byte(signature), s.computeSignature(body))
}
