// Command service is a payment service with the costs of a large application: it computes for 5 s at startup, and sends 150
// statements for each payment. FLAWS lists its defects, separated by commas.
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	startupDuration = 5 * time.Second
	// catalogTableCount tables are read in each of the three phases of a payment, which has six other statements.
	catalogTableCount = 48
)

type payment struct {
	ID        string `json:"id"`
	Reference string `json:"reference"`
	Amount    int64  `json:"amount"`
	Status    string `json:"status"`
}

type service struct {
	db    *pgxpool.Pool
	flaws []string
}

func main() {
	db, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	s := &service{db, strings.Split(os.Getenv("FLAWS"), ",")}
	if len(os.Args) > 1 {
		if err := s.createTables(context.Background()); err != nil {
			log.Fatal(err)
		}
		return
	}
	for digest, startTime := sha256.Sum256(nil), time.Now(); time.Since(startTime) < startupDuration; {
		digest = sha256.Sum256(digest[:])
	}
	router := chi.NewRouter()
	router.Post("/payments", s.handlePayment)
	router.Get("/payments", s.handleLookup)
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT"), Handler: router, ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func (s *service) createTables(ctx context.Context) error {
	sql := `CREATE TABLE payments (key text PRIMARY KEY, id text, reference text, amount bigint, status text);
		CREATE INDEX ON payments (reference); CREATE TABLE audit (payment text, phase int);`
	for i := range catalogTableCount {
		sql += fmt.Sprintf("CREATE TABLE catalog_%d AS SELECT 1 AS pricing, 1 AS risk, 1 AS receipt;", i)
	}
	_, err := s.db.Exec(ctx, sql)
	return err
}

func (s *service) readCatalog(ctx context.Context, column string) error {
	for i := range catalogTableCount {
		if _, err := s.db.Exec(ctx, fmt.Sprintf("SELECT %s FROM catalog_%d", column, i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) handlePayment(w http.ResponseWriter, r *http.Request) {
	var request payment
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	result, err := s.takePayment(context.WithoutCancel(r.Context()), r.Header.Get("Idempotency-Key"), request)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case result.Reference != request.Reference || result.Amount != request.Amount && !slices.Contains(s.flaws, "amount-unchecked"):
		http.Error(w, "the key has another payload", http.StatusUnprocessableEntity)
	default:
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(result)
	}
}

// takePayment returns the payment of key, and completes it unless request has another payload.
func (s *service) takePayment(ctx context.Context, key string, request payment) (p payment, err error) {
	if err := s.readCatalog(ctx, "pricing"); err != nil {
		return p, err
	}
	if _, err := s.db.Exec(ctx, "INSERT INTO payments VALUES ($1, $2, $3, $4, 'pending') ON CONFLICT DO NOTHING", key, rand.Text(), request.Reference, request.Amount); err != nil {
		return p, err
	}
	err = s.db.QueryRow(ctx, "SELECT id, reference, amount, status FROM payments WHERE key = $1", key).Scan(&p.ID, &p.Reference, &p.Amount, &p.Status)
	if err != nil || p.Status != "pending" || p.Reference != request.Reference || p.Amount != request.Amount {
		return p, err
	}
	if err := errors.Join(s.readCatalog(ctx, "risk"), s.writeAudit(ctx, p, 1)); err != nil {
		return p, err
	}
	if err := s.chargeCard(ctx, p); err != nil {
		return p, err
	}
	if err := s.readCatalog(ctx, "receipt"); err != nil {
		if slices.Contains(s.flaws, "deleted-on-error") {
			_, _ = s.db.Exec(ctx, "DELETE FROM payments WHERE key = $1", key)
		}
		return p, err
	}
	p.Status = "succeeded"
	return p, pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		_, updateErr := tx.Exec(ctx, "UPDATE payments SET status = 'succeeded' WHERE key = $1", key)
		_, insertErr := tx.Exec(ctx, "INSERT INTO audit VALUES ($1, 2)", p.ID)
		return errors.Join(updateErr, insertErr)
	})
}

func (s *service) writeAudit(ctx context.Context, p payment, phase int) error {
	_, err := s.db.Exec(ctx, "INSERT INTO audit VALUES ($1, $2)", p.ID, phase)
	return err
}

// processID is part of the provider's key under the flaw key-per-process, which only a kill can show.
var processID = rand.Text()

func (s *service) chargeCard(ctx context.Context, p payment) error {
	body, _ := json.Marshal(p)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("PROVIDER_URL")+"/charges", bytes.NewReader(body))
	if err != nil {
		return err
	}
	key := p.ID
	if slices.Contains(s.flaws, "key-per-process") {
		key += processID
	}
	request.Header = http.Header{"Idempotency-Key": {key}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var charge struct{ Status string }
	if err := json.NewDecoder(response.Body).Decode(&charge); err != nil || response.StatusCode/100 != 2 || charge.Status != "succeeded" {
		return fmt.Errorf("the provider returned %d with status %q", response.StatusCode, charge.Status)
	}
	return nil
}

func (s *service) handleLookup(w http.ResponseWriter, r *http.Request) {
	rows, _ := s.db.Query(r.Context(), "SELECT id, reference, amount, status FROM payments WHERE reference = $1", r.URL.Query().Get("reference"))
	payments, err := pgx.CollectRows(rows, pgx.RowToStructByPos[payment])
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_ = json.NewEncoder(w).Encode(payments)
}
