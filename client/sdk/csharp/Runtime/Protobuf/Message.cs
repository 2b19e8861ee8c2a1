#nullable enable

using System;
using System.Collections;
using System.Globalization;
using System.Linq;

namespace Evershard.Protobuf
{
    /// <summary>What can be done with any message.</summary>
    public static class Message
    {
        /// <summary>Reads a message. Fields that it does not know are skipped.</summary>
        /// <exception cref="FormatException">The bytes are not protobuf.</exception>
        public static T Parse<T>(ReadOnlySpan<byte> bytes)
            where T : class, IMessage => (T)MessageType.Of<T>().Parse(bytes, null);

        /// <summary>Its protobuf bytes.</summary>
        public static byte[] ToByteArray(this IMessage message) => new Writer().Encode(message).ToArray();

        /// <summary>A copy that shares nothing with it.</summary>
        public static T Clone<T>(this T message)
            where T : class, IMessage => Parse<T>(message.ToByteArray());

        /// <summary>The text of a generated <c>ToString</c>.</summary>
        public static string Describe(string name, params (string Name, object? Value)[] fields)
        {
            var set = fields.Where(field => field.Value != null);
            return $"{name} {{{string.Join(",", set.Select(field => $" {field.Name} = {Describe(field.Value)}"))} }}";
        }

        private static string Describe(object? value) => value switch
        {
            string text => $"\"{text}\"",
            byte[] bytes => $"{bytes.Length} bytes",
            IDictionary map => $"[{string.Join(", ", map.Keys.Cast<object>().Select(key => $"{Describe(key)}: {Describe(map[key])}"))}]",
            IEnumerable list => $"[{string.Join(", ", list.Cast<object>().Select(item => Describe(item)))}]",
            _ => Convert.ToString(value, CultureInfo.InvariantCulture) ?? "",
        };
    }
}
