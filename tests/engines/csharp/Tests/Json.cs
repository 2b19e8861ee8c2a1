using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text.RegularExpressions;
using Evershard.Protobuf;

namespace Tests
{
    /// <summary>JSON as dictionaries, lists and texts, numbers included. .NET Standard has no reader.</summary>
    internal static class Json
    {
        public static object? Parse(string text)
        {
            var tokens = Regex.Matches(text, @"""(?:\\.|[^""\\])*""|[\[\]{}]|[^\s\[\]{},:""]+");
            return Parse(new Queue<string>(tokens.Select(token => token.Value)));
        }

        public static Dictionary<string, object?> Map(this object? value) => (Dictionary<string, object?>)value!;

        public static List<object?> List(this object? value) => (List<object?>?)value ?? new();

        public static object? At(this object? value, string key) => value.Map().GetValueOrDefault(key);

        public static string Text(this object? value) => Convert.ToString(value, CultureInfo.InvariantCulture)!;

        public static T As<T>(this object? value) => (T)To(typeof(T), value)!;

        public static Dictionary<string, object?> Of(params (string Key, object? Value)[] pairs) => pairs.ToDictionary(pair => pair.Key, pair => pair.Value);

        /// <summary>A canonical text: keys in order, and names in one case.</summary>
        public static string Show(object? value) => value switch
        {
            null => "null",
            IMessage message => Show(Fields(message.GetType()).Where(field => field.GetValue(message) != null).ToDictionary(field => field.Name, field => field.GetValue(message))),
            byte[] bytes => Show(Convert.ToBase64String(bytes)),
            IDictionary map => $"{{{string.Join(", ", map.Keys.Cast<object>().Select(key => $"{Plain(key.Text())}: {Show(map[key])}").OrderBy(pair => pair, StringComparer.Ordinal))}}}",
            string text when Regex.IsMatch(text, @"^-?\d+(\.\d+|(\.\d+)?e.\d+)$") => Show(text.As<double>()),
            string or Enum or bool => Regex.IsMatch(value.Text(), "^[A-Za-z]+$") ? Plain(value.Text()) : value.Text(),
            float or double => value.As<double>() is var number && number % 1 == 0 && Math.Abs(number) < 1e18 ? ((long)number).Text() : value.As<double>().ToString("G9", CultureInfo.InvariantCulture),
            IEnumerable list => $"[{string.Join(", ", list.Cast<object>().Select(Show))}]",
            _ => value.Text(),
        };

        /// <summary>Whole numbers must match exactly, and others to a hundred-thousandth of their size.</summary>
        public static bool Agree(object? actual, object? expected)
        {
            static string[] Split(object? value) => Regex.Split(Show(value), @"(-?\d+(?:\.\d+)?(?:E.\d+)?)");
            static bool IsNear(string got, string wanted) =>
                Regex.IsMatch(wanted, @"^-?\d+\.\d") && Math.Abs((got.As<double>() / wanted.As<double>()) - 1) <= 1e-5;
            var (left, right) = (Split(actual), Split(expected));
            return left.Length == right.Length && left.Zip(right, (got, wanted) => got == wanted || IsNear(got, wanted)).All(agrees => agrees);
        }

        /// <summary>Makes a generated message, or a value of one of its fields, through its properties.</summary>
        public static object? To(Type type, object? value)
        {
            type = Nullable.GetUnderlyingType(type) ?? type;
            if (!typeof(IMessage).IsAssignableFrom(type))
            {
                return type.IsEnum ? Enum.Parse(type, value.Text(), true)
                    : type == typeof(byte[]) ? Convert.FromBase64String(value.Text())
                    : Convert.ChangeType(value, type, CultureInfo.InvariantCulture);
            }
            var message = Activator.CreateInstance(type);
            foreach (var (name, given) in value.Map())
            {
                var field = Fields(type).Single(field => Plain(field.Name) == Plain(name));
                var inner = field.PropertyType.GenericTypeArguments;
                switch (field.CanWrite ? null : field.GetValue(message))
                {
                    case IDictionary map: given.Map().ToList().ForEach(pair => map.Add(To(inner[0], pair.Key)!, To(inner[1], pair.Value))); break;
                    case IList list: given.List().ForEach(item => list.Add(To(inner[0], item))); break;
                    default: field.SetValue(message, To(field.PropertyType, given)); break;
                }
            }
            return message;
        }

        private static IEnumerable<System.Reflection.PropertyInfo> Fields(Type type) =>
            type.GetProperties().Where(field => !field.PropertyType.Name.EndsWith("OneofCase", StringComparison.Ordinal));

        private static string Plain(string name) => name.Replace("_", "", StringComparison.Ordinal).ToLowerInvariant();

        private static object? Parse(Queue<string> tokens)
        {
            var token = tokens.Dequeue();
            if (token is not ("[" or "{"))
            {
                return token == "null" ? null : token[0] == '"' ? Regex.Unescape(token[1..^1]) : token;
            }
            var items = new List<object?>();
            while (tokens.Peek() is not ("]" or "}"))
            {
                items.Add(Parse(tokens));
            }
            tokens.Dequeue();
            return token == "[" ? items : Enumerable.Range(0, items.Count / 2).ToDictionary(at => items[2 * at].Text(), at => items[(2 * at) + 1]);
        }
    }
}
