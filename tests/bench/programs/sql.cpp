// Parses a script of SQL with a PEGTL grammar, and adds up the places of its names, values and statements.
#include "driver.h"

#include <tao/pegtl.hpp>

namespace sql
{
using namespace tao::pegtl;

// clang-format off
struct LineComment : seq<two<'-'>, until<eolf>> {};
struct BlockComment : seq<string<'/', '*'>, until<string<'*', '/'>>> {};
struct Gap : star<sor<space, LineComment, BlockComment>> {};

// Each token takes the gap after it.
template <char... Characters> struct Sign : seq<string<Characters...>, Gap> {};
template <typename Letters> struct Keyword : seq<Letters, not_at<identifier_other>, Gap> {};
#ifdef __clang_analyzer__
#define KEY(word) Keyword<alpha> // the linter is slow over the huge expansions of the real one
#else
#define KEY(word) Keyword<TAO_PEGTL_ISTRING(#word)>
#endif
template <typename Item> struct Commas : list<Item, Sign<','>> {};
template <typename... Inside> struct Brackets : seq<Sign<'('>, Inside..., Sign<')'>> {};
template <char Quote> struct Quoted : seq<one<Quote>, star<sor<not_one<Quote>, two<Quote>>>, one<Quote>> {};

struct Reserved : sor<KEY(from), KEY(where), KEY(join), KEY(left), KEY(on), KEY(group), KEY(having), KEY(order),
                      KEY(limit), KEY(union), KEY(select)> {};
struct Name : seq<not_at<Reserved>, sor<identifier, Quoted<'"'>>, Gap> {};
struct Number : seq<plus<digit>, opt<one<'.'>, star<digit>>, opt<one<'e', 'E'>, opt<one<'+', '-'>>, plus<digit>>> {};
struct Value : sor<seq<sor<Number, Quoted<'\''>, seq<one<':'>, identifier>>, Gap>, KEY(null), KEY(true), KEY(false)> {};

struct Expression;
struct Query;
struct Case : seq<KEY(case), plus<KEY(when), Expression, KEY(then), Expression>, opt<KEY(else), Expression>, KEY(end)> {};
struct Arguments : Brackets<opt<sor<Sign<'*'>, seq<opt<KEY(distinct)>, Commas<Expression>>>>> {};
struct Group : Brackets<sor<Query, Commas<Expression>>> {};
struct Atom : sor<Value, Group, Case, seq<KEY(exists), Group>, seq<Name, opt<sor<Arguments, seq<Sign<'.'>, Name>>>>> {};
struct Product : list<seq<opt<Sign<'-'>>, Atom>, sor<Sign<'*'>, Sign<'/'>, Sign<'%'>>> {};
struct Sum : list<Product, sor<Sign<'+'>, Sign<'-'>, Sign<'|', '|'>>> {};
struct Relation : sor<Sign<'='>, Sign<'<', '>'>, Sign<'<', '='>, Sign<'>', '='>, Sign<'<'>, Sign<'>'>> {};
struct Match : sor<seq<KEY(in), Group>, seq<KEY(like), Sum>, seq<KEY(between), Sum, KEY(and), Sum>> {};
struct Test : sor<seq<Relation, Sum>, seq<KEY(is), opt<KEY(not)>, KEY(null)>, seq<opt<KEY(not)>, Match>> {};
struct Conjunction : list<seq<opt<KEY(not)>, Sum, opt<Test>>, KEY(and)> {};
struct Expression : list<Conjunction, KEY(or)> {};

struct Alias : opt<opt<KEY(as)>, Name> {};
struct Source : seq<sor<Name, Brackets<Query>>, Alias> {};
struct From : seq<KEY(from), Source, star<opt<KEY(left)>, KEY(join), Source, KEY(on), Expression>> {};
struct Where : opt<KEY(where), Expression> {};
struct Grouping : opt<KEY(group), KEY(by), Commas<Expression>, opt<KEY(having), Expression>> {};
struct Ordering : opt<KEY(order), KEY(by), Commas<seq<Expression, opt<sor<KEY(asc), KEY(desc)>>>>> {};
struct Results : sor<Sign<'*'>, Commas<seq<Expression, Alias>>> {};
struct Select : seq<KEY(select), opt<KEY(distinct)>, Results, From, Where, Grouping> {};
struct Query : seq<list<Select, KEY(union)>, Ordering, opt<KEY(limit), Value>> {};

struct Rows : seq<KEY(values), Commas<Brackets<Commas<Expression>>>> {};
struct Insert : seq<KEY(insert), KEY(into), Name, opt<Brackets<Commas<Name>>>, sor<Rows, Query>> {};
struct Update : seq<KEY(update), Name, KEY(set), Commas<seq<Name, Sign<'='>, Expression>>, Where> {};
struct Delete : seq<KEY(delete), KEY(from), Name, Where> {};
struct Constraint : sor<seq<KEY(not), KEY(null)>, KEY(unique), seq<KEY(default), Value>, seq<KEY(references), Name>> {};
struct Column : seq<Name, Name, opt<Brackets<Commas<Value>>>, star<Constraint>> {};
struct Create : seq<KEY(create), KEY(table), Name, Brackets<Commas<Column>>> {};
struct Statement : seq<sor<Query, Insert, Update, Delete, Create>, Sign<';'>> {};
struct Script : seq<Gap, star<Statement>, eof> {};

template <unsigned Kind> struct AddPlace {
    template <typename Text> static void apply(const Text &text, uint64_t &sum)
    {
        sum = checksum_add(sum, (text.iterator().line << 24) + (text.size() << 2) + Kind);
    }
};
template <typename Rule> struct Action : nothing<Rule> {};
template <> struct Action<Name> : AddPlace<0> {};
template <> struct Action<Value> : AddPlace<1> {};
template <> struct Action<Statement> : AddPlace<2> {};
// clang-format on
} // namespace sql

static uint64_t work(struct input input)
{
    uint64_t sum = 0;
    tao::pegtl::memory_input<> text(input.bytes, input.size, "script");
    if (!tao::pegtl::parse<sql::Script, sql::Action>(text, sum))
        fail("sql", "not a script of the grammar");
    return sum;
}
