// Package serving tests agents' HTTP handlers from outside, over real connections.
package serving
