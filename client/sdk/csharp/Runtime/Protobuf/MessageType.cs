#nullable enable

using System;
using System.Collections.Generic;
using System.Text;

namespace Evershard.Protobuf
{
    /// <summary>A message's name on the wire, and how to make one. Generated code registers them all.</summary>
    public sealed class MessageType
    {
        /// <summary>In the order of their names, so that one is found without making a string.</summary>
        private static readonly List<MessageType> s_all = new();

        private readonly Func<IMessage> _create;

        static MessageType() => GeneratedMessages.Register();

        private MessageType(string name, Func<IMessage> create)
        {
            Name = name;
            ShortName = name.Substring(name.LastIndexOf('.') + 1);
            NativeName = Encoding.UTF8.GetBytes(name + '\0');
            _create = create;
        }

        /// <summary>With its package, as in <c>ships.Wallet</c>.</summary>
        public string Name { get; }

        /// <summary>Without its package.</summary>
        public string ShortName { get; }

        internal byte[] NativeName { get; }

        /// <summary>Makes a type known. Do it before any client polls.</summary>
        public static void Register<T>(string name, Func<T> create)
            where T : class, IMessage
        {
            var type = new MessageType(name, create);
            var index = Search(type.NativeName.AsSpan()[..^1]);
            if (index >= 0)
            {
                throw new ArgumentException($"{name} is registered already", nameof(name));
            }
            s_all.Insert(~index, type);
            Registered<T>.Type = type;
        }

        /// <summary>That of a class.</summary>
        public static MessageType Of<T>()
            where T : class, IMessage =>
            Registered<T>.Type ?? throw new InvalidOperationException($"{typeof(T)} is not a generated message");

        /// <summary>Null for a message that the game has gained since this code was generated.</summary>
        internal static MessageType? Find(ReadOnlySpan<byte> name) => Search(name) is >= 0 and var index ? s_all[index] : null;

        /// <summary>Reads over <paramref name="reused"/>, if there is one.</summary>
        internal IMessage Parse(ReadOnlySpan<byte> bytes, IMessage? reused)
        {
            var message = reused ?? _create();
            var reader = new Reader(bytes, 0);
            message.Read(ref reader, false);
            return message;
        }

        private static int Search(ReadOnlySpan<byte> name)
        {
            var (low, high) = (0, s_all.Count);
            while (low < high)
            {
                var middle = (low + high) / 2;
                var other = s_all[middle].NativeName;
                var order = name.SequenceCompareTo(other.AsSpan(0, other.Length - 1));
                if (order == 0)
                {
                    return middle;
                }
                (low, high) = order < 0 ? (low, middle) : (middle + 1, high);
            }
            return ~low;
        }

        private static class Registered<T>
        {
            public static MessageType? Type { get; set; }
        }
    }
}
