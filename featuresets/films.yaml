# Films, with the fields of TMDB. Rename fields to suit your index; `esltr check` finds those that it lacks.
features:
  title: {match: {title: "{{keywords}}"}}
  title_all_words: {match: {title: {query: "{{keywords}}", operator: and}}}
  title_most_words: {match: {title: {query: "{{keywords}}", minimum_should_match: "2<-1"}}}
  title_phrase: {match_phrase: {title: {query: "{{keywords}}", slop: 1}}}
  overview: {match: {overview: "{{keywords}}"}}
  overview_phrase: {match_phrase: {overview: {query: "{{keywords}}", slop: 2}}}
  tags: {match: {tags: "{{keywords}}"}}
  genres: {match: {genres: "{{keywords}}"}}
  director: {match: {director: "{{keywords}}"}}
  actors: {match: {actors: "{{keywords}}"}}
  actor_name: {match_phrase: {actors: "{{keywords}}"}}
  characters: {match: {characters: "{{keywords}}"}}
  any_field_all_words:
    multi_match:
      query: "{{keywords}}"
      type: cross_fields
      operator: and
      fields: [title, overview, tags, genres, director, actors, characters]
  votes: {function_score: {field_value_factor: {field: votes, missing: 0}}}
  popularity: {function_score: {field_value_factor: {field: popularity, missing: 0}}}
  rating: {function_score: {field_value_factor: {field: rating, missing: 0}}}
  year: {function_score: {field_value_factor: {field: year, missing: 0}}}
