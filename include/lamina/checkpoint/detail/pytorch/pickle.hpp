#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/detail/pytorch/cursor.hpp>
#include <lamina/checkpoint/detail/pytorch/names.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail::pytorch {

inline constexpr Index kMaxOpcodes = 4'000'000;

/// One object of a pickle. It refers to others by their places in the pickle's list, so an object that is used many
/// times costs no copy, and one that holds itself does no harm.
struct Value {
  enum class Kind : std::uint8_t { none, integer, other_number, text, name, sequence, dict, call, storage };

  Kind kind = Kind::none;
  Index number = 0;       ///< An integer or a truth value; of a name, its place in kNames.
  std::string_view text;  ///< A string, or the bytes of another number.
  /// Of a tuple or list; of a dict, keys and values in turn; of a call, the name and its tuple of arguments; of a
  /// storage, the tuple that identifies it.
  std::vector<Index> items;
};

/// Reads a pickle of protocol 2 to 5 as plain data. A call is recorded and never made, and each opcode adds at most
/// one value.
class Pickle {
 public:
  using Kind = Value::Kind;

  /// Leaves `input` after the pickle's end.
  [[gnu::cold, gnu::noinline]] explicit Pickle(Cursor& input) : input_(input) {
    for (char opcode = 0; (opcode = input_.take(1)[0]) != '.'; step(opcode)) {
      if (++opcodes_ > kMaxOpcodes) {
        throw FileError(input_.origin, ": the pickle is beyond the limit of ", kMaxOpcodes, " opcodes");
      }
    }
    check(stack_.size() == 1 && marks_.empty());
  }
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;
  [[gnu::cold, gnu::noinline]] ~Pickle() = default;

  const Value& root() const { return values_[stack_[0]]; }
  const std::vector<Value>& values() const { return values_; }

  [[gnu::cold, gnu::noinline]] const Value& item(const Value& of, std::size_t place) const {
    check(place < of.items.size());
    return values_[of.items[place]];
  }

  /// An item that must be of this kind.
  [[gnu::cold, gnu::noinline]] const Value& item(const Value& of, std::size_t place, Kind kind) const {
    check(item(of, place).kind == kind);
    return item(of, place);
  }

  /// An item that must be a name with this role.
  const Name& name(const Value& of, std::size_t place, Role role) const {
    const Name& found = kNames[item(of, place, Kind::name).number];
    check(found.role == role);
    return found;
  }

  [[gnu::cold, gnu::noinline]] void check(bool holds) const {
    if (!holds) throw FileError(input_.origin, ": the pickle is damaged, or is not as torch.save writes it");
  }

 private:
  // Each case has the name that Python's pickletools gives the opcode.
  [[gnu::cold]] void step(char opcode) {
    // clang-format off
    switch (opcode) {
      case '\x80': input_.take(1); return;                                          // PROTO
      case '\x95': input_.take(8); return;                                          // FRAME
      case '(':    return append(marks_, std::ssize(stack_));                       // MARK
      case 'N':    return push(Kind::none);                                         // NONE
      case '\x88': return push(Kind::integer, 1);                                   // NEWTRUE
      case '\x89': return push(Kind::integer, 0);                                   // NEWFALSE
      case 'K':    return push(Kind::integer, count(1));                            // BININT1
      case 'M':    return push(Kind::integer, count(2));                            // BININT2
      case 'J':    return push_signed(4);                                           // BININT
      case '\x8a': return push_signed(count(1));                                    // LONG1
      case 'G':    return push(Kind::other_number, 0, input_.take(8));              // BINFLOAT
      case 'U':                                                                     // SHORT_BINSTRING
      case '\x8c': return push(Kind::text, 0, input_.take(count(1)));               // SHORT_BINUNICODE
      case 'T':                                                                     // BINSTRING
      case 'X':    return push(Kind::text, 0, input_.take(count(4)));               // BINUNICODE
      case ')':                                                                     // EMPTY_TUPLE
      case ']':    return push(Kind::sequence);                                     // EMPTY_LIST
      case '}':    return push(Kind::dict);                                         // EMPTY_DICT
      case '\x85': return gather(Kind::sequence, 1);                                // TUPLE1
      case '\x86': return gather(Kind::sequence, 2);                                // TUPLE2
      case '\x87': return gather(Kind::sequence, 3);                                // TUPLE3
      case 't':    return gather(Kind::sequence, since_mark());                     // TUPLE
      case 'a':    return extend(Kind::sequence, 1);                                // APPEND
      case 'e':    return extend(Kind::sequence, since_mark());                     // APPENDS
      case 's':    return extend(Kind::dict, 2);                                    // SETITEM
      case 'u':    return extend(Kind::dict, since_mark());                         // SETITEMS
      case 'q':    return remember(count(1));                                       // BINPUT
      case 'r':    return remember(count(4));                                       // LONG_BINPUT
      case '\x94': return remember(std::ssize(memo_));                              // MEMOIZE
      case 'h':    return recall(count(1));                                         // BINGET
      case 'j':    return recall(count(4));                                         // LONG_BINGET
      case 'c':    return push_name_from_lines();                                   // GLOBAL
      case '\x93': return push_name_from_stack();                                   // STACK_GLOBAL
      case 'Q':    return gather(Kind::storage, 1);                                 // BINPERSID
      case 'R':    return record_call();                                            // REDUCE
      case 'b':    return drop_attributes();                                        // BUILD
      default: break;
    }
    // clang-format on
    const auto code = static_cast<unsigned char>(opcode);
    constexpr std::string_view digits = "0123456789abcdef";
    throw FileError(input_.origin, ": refusing the pickle's opcode 0x", digits[code / 16], digits[code % 16], kOnly);
  }

  Index count(std::size_t bytes) { return static_cast<Index>(input_.number(bytes)); }

  [[gnu::cold, gnu::noinline]] static void append(std::vector<Index>& list, Index place) { list.push_back(place); }

  [[gnu::cold, gnu::noinline]] void push(Kind kind, Index number = 0, std::string_view text = {}) {
    append(stack_, std::ssize(values_));
    values_.push_back({kind, number, text, {}});
  }

  void push_signed(Index bytes) {
    if (bytes > 8) return push(Kind::other_number, 0, input_.take(bytes));
    const Index spare = 64 - 8 * bytes;
    push(Kind::integer, bytes == 0 ? 0 : static_cast<Index>(input_.number(bytes) << spare) >> spare);
  }

  /// The place of the value that has `above` others over it on the stack. What is under a mark is out of reach.
  [[gnu::cold, gnu::noinline]] Index peek(Index above) const {
    check(std::ssize(stack_) - (marks_.empty() ? 0 : marks_.back()) > above);
    return stack_[stack_.size() - 1 - above];
  }

  Value& pop() {
    Value& top = values_[peek(0)];
    stack_.pop_back();
    return top;
  }

  Index since_mark() {
    check(!marks_.empty());
    const Index above = std::ssize(stack_) - marks_.back();
    marks_.pop_back();
    return above;
  }

  /// Moves the top `count` values to the end of the items of the value at `place`.
  [[gnu::cold, gnu::noinline]] void move_into(Index place, Index count) {
    for (Index above = count - 1; above >= 0; --above) append(values_[place].items, peek(above));
    for (; count > 0; --count) stack_.pop_back();
  }

  /// Replaces the top `count` values with a new one that holds them.
  void gather(Kind kind, Index count) {
    push(kind);
    stack_.pop_back();
    move_into(std::ssize(values_) - 1, count);
    append(stack_, std::ssize(values_) - 1);
  }

  void extend(Kind kind, Index count) {
    check(values_[peek(count)].kind == kind && (kind != Kind::dict || count % 2 == 0));
    move_into(peek(count), count);
  }

  /// Python counts its slots up from 0 or 1, so a far one is damage.
  void remember(Index slot) {
    check(slot <= opcodes_);
    while (std::ssize(memo_) <= slot) append(memo_, -1);
    memo_[slot] = peek(0);
  }

  void recall(Index slot) {
    check(slot < std::ssize(memo_) && memo_[slot] >= 0);
    append(stack_, memo_[slot]);
  }

  void push_name(std::string_view module, std::string_view name) {
    for (Index place = 0; place < std::ssize(kNames); ++place) {
      if (kNames[place].module == module && kNames[place].name == name) return push(Kind::name, place);
    }
    throw FileError(input_.origin, ": refusing the pickle's ", shown(module), ".", shown(name), kOnly);
  }

  std::string_view line() {
    const std::string_view text = input_.take(input_.rest.find('\n'));
    input_.take(1);
    return text;
  }

  void push_name_from_lines() {
    const std::string_view module = line();
    push_name(module, line());
  }

  void push_name_from_stack() {
    const Value& name = pop();
    const Value& module = pop();
    check(name.kind == Kind::text && module.kind == Kind::text);
    push_name(module.text, name.text);
  }

  /// An OrderedDict becomes a dict. Python 2 passes it a list of pairs, which it uses up, so that none is copied twice.
  void record_call() {
    gather(Kind::call, 2);
    Value& call = values_.back();
    const Value& arguments = item(call, 1, Kind::sequence);
    if (kNames[item(call, 0, Kind::name).number].role != Role::ordered_dict) return;
    call = {Kind::dict};
    if (arguments.items.empty()) return;
    const Value& pairs = item(arguments, 0, Kind::sequence);
    for (std::size_t at = 0; at < pairs.items.size(); ++at) {
      const Value& pair = item(pairs, at, Kind::sequence);
      check(pair.items.size() == 2);
      for (const Index place : pair.items) append(call.items, place);
    }
    values_[arguments.items[0]] = {};
  }

  /// A state dict has the attribute `_metadata`, with the versions of its modules' classes.
  void drop_attributes() {
    check(pop().kind == Kind::dict);
    check(values_[peek(0)].kind == Kind::dict);
  }

  static constexpr const char* kOnly = "; lamina reads only tensors and plain data, so save the state dict alone";

  Cursor& input_;
  Index opcodes_ = 0;
  std::vector<Value> values_;
  std::vector<Index> stack_;  // Places in values_.
  std::vector<Index> marks_;  // Heights of the stack.
  std::vector<Index> memo_;   // Places in values_, or -1.
};

}  // namespace lamina::detail::pytorch
