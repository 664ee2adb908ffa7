package inspector_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/turnloop-go/turnloop/inspector"
	"github.com/turnloop-go/turnloop/store/memstore"
)

func ExampleHandler() {
	st := memstore.New() // The store that your agents use.

	isOperator := func(*http.Request) bool { return true } // Check the login here.
	page := inspector.Handler(st)
	mux := http.NewServeMux()
	mux.HandleFunc("/ops/sessions/", func(w http.ResponseWriter, r *http.Request) {
		if !isOperator(r) {
			http.Error(w, "operators only", http.StatusForbidden)
			return
		}
		page.ServeHTTP(w, r)
	})

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/ops/sessions/", nil))
	fmt.Println(response.Code, response.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}
