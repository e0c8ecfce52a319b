"""What models are made of: links, families, formula terms, trees and likelihoods."""
