/* The parameters, or with no `type` the arguments, of a call whose values are passed on as
 * machine words, so that only their number matters. */
#ifndef TRANSPORT_RANK_WORDS_H
#define TRANSPORT_RANK_WORDS_H

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WORDS_1(type) type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d
#define WORDS_5(type) WORDS_4(type), type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_10(type) WORDS_9(type), type j
#define WORDS_11(type) WORDS_10(type), type k
#define WORDS_12(type) WORDS_11(type), type l
#define WORDS_13(type) WORDS_12(type), type m
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
